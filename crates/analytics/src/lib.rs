//! Statistics and logistic scores of encrypted tables.

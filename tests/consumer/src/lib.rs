//! Uses each library as release 0.1 documents it. If a change breaks this crate, change the library, never this.
#![cfg(test)]

mod averaging;
mod circuits;
mod images;
mod serving;
mod tables;

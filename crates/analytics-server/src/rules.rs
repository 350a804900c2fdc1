//! The right that each route needs, and how it is counted and logged. A route that is not here is for administrators.

use std::borrow::Cow;

use access::Right::{self, *};

use crate::paths::{HEALTH, MESSAGES, METRICS, OPENAPI, OTHER};

/// The rights that show a set in a list.
pub(crate) const SEES_SET: &[Right] = &[Create, Append, Query];
/// The rights that show a model in a list.
pub(crate) const SEES_MODEL: &[Right] = &[Predict, Fetch];

/// Who may call a route, besides an administrator.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Nothing,
    AnyToken,
    /// One of these rights, for the name in the path if there is one.
    OneOf(&'static [Right]),
}

/// What a route does, which decides what a quota and the audit log make of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// Programs call it over and over. Its success is logged only if the handler reports a change.
    Polls,
    /// It gives names and sizes. It works without the log, since a withdrawal starts with it.
    Describes,
    /// It gives a result, but only once that is logged. It counts against a quota.
    Answers,
    /// It changes the store, but only once it is logged as begun. It counts against a quota.
    Stores,
    /// It removes something. It works without the log, since it is how a full disk is emptied.
    Erases,
}

pub(crate) struct Rule {
    /// Its name in the audit log.
    pub action: Cow<'static, str>,
    pub needs: Needs,
    pub effect: Effect,
}

impl Rule {
    pub fn of(method: &str, route: &str) -> Self {
        use Effect::*;
        use Needs::*;

        const ADMIN: Needs = OneOf(&[Admin]);
        let spelt_out = || Cow::Owned(format!("{method} {route}"));
        let (action, needs, effect) = match (if method == "HEAD" { "GET" } else { method }, route) {
            ("GET", HEALTH) => ("check health", Nothing, Polls),
            ("GET", METRICS) => ("read metrics", OneOf(&[Metrics]), Polls),
            ("GET", OPENAPI) => ("read routes", AnyToken, Polls),
            (_, OTHER) => ("ask for no route", AnyToken, Polls),
            (
                "POST",
                "/v1/inner-products"
                | "/v1/products"
                | "/v1/statistics"
                | "/v1/eval"
                | "/v1/score"
                | "/v1/gwas"
                | "/v1/train"
                | "/v1/fed/aggregate"
                | "/v1/image/process"
                | "/v1/image/match"
                | "/v1/image/match-l1"
                | "/api/analytics/mean"
                | "/api/analytics/variance"
                | "/api/analytics/score",
            ) => return Self { action: spelt_out(), needs: OneOf(&[Compute]), effect: Answers },

            ("GET", "/v1/datasets") => ("list sets", AnyToken, Describes),
            ("GET", "/v1/datasets/{name}") => ("describe set", OneOf(SEES_SET), Describes),
            ("POST", "/v1/datasets/{name}") => ("create set", OneOf(&[Create]), Stores),
            ("DELETE", "/v1/datasets/{name}") => ("delete set", ADMIN, Erases),
            ("POST", "/v1/datasets/{name}/rows") => ("append to set", OneOf(&[Append, Create]), Stores),
            ("GET", "/v1/datasets/{name}/uploads") => ("list uploads of set", OneOf(SEES_SET), Describes),
            ("DELETE", "/v1/datasets/{name}/uploads/{upload}") => {
                ("withdraw from set", OneOf(&[Append, Create]), Erases)
            }
            ("POST", "/v1/datasets/{name}/totals" | "/v1/datasets/{name}/statistics") => {
                ("query set", OneOf(&[Query]), Answers)
            }
            ("POST", "/v1/datasets/{name}/score") => ("score set", OneOf(&[Query]), Answers),

            ("GET", "/v1/models") => ("list models", AnyToken, Describes),
            // This gives the weights, so the right to predict must never be enough.
            ("GET", "/v1/models/{name}") => ("fetch model", OneOf(&[Fetch]), Answers),
            ("GET", "/v1/models/{name}/interface") => ("describe model", OneOf(&[Predict]), Describes),
            ("POST", "/v1/models/{name}/keys") => ("send keys for model", OneOf(&[Predict]), Describes),
            ("POST", "/v1/models/{name}/predict") => ("predict with model", OneOf(&[Predict]), Answers),
            ("PUT", "/v1/models/{name}" | "/v1/models/{name}/compiled") => ("put model", ADMIN, Stores),
            ("DELETE", "/v1/models/{name}") => ("delete model", ADMIN, Erases),

            ("PUT", "/v1/studies/{name}") => ("open study", OneOf(&[Study]), Polls),
            ("POST", MESSAGES) => ("write to study", OneOf(&[Study]), Polls),
            ("DELETE", "/v1/studies/{name}") => ("erase study", ADMIN, Erases),

            _ => return Self { action: spelt_out(), needs: ADMIN, effect: Stores },
        };
        Self { action: action.into(), needs, effect }
    }
}

/// All that the shared append token of release 0.1 may call, on any set.
pub(crate) fn is_for_append_token(method: &str, route: &str) -> bool {
    matches!((method, route), ("GET", "/v1/datasets/{name}") | ("POST", "/v1/datasets/{name}/rows"))
}

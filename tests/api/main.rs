//! The documented API of release 0.1. It holds as long as this compiles, so there is nothing to run.
//!
//! The modules were generated from the release's rustdoc and are never edited. Square brackets hold generic
//! parameters. `..` marks a type or variant that may grow, as every enum of the release may.

#![allow(dead_code, deprecated, irrefutable_let_patterns, unused_imports, clippy::all)]

use std::marker::PhantomData;

/// Pins the type of a value, where a plain `let` would allow a coercion.
fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// Each function, constructor or constant has this type. `identity` says that two types are one.
macro_rules! items {
    ($($item:path $([$($generics:tt)*])?: $type:ty;)*) => {
        $(const _: () = {
            fn promise<$($($generics)*)?>() {
                let _: $type = $item;
            }
        };)*
    };
}

/// Each method or associated constant has this type.
macro_rules! methods {
    (impl $outer:tt for $owner:ty {
        $($name:ident $(::<$($argument:ty),*>)? $([$($inner:tt)*])?: $type:ty;)*
    }) => {
        $(methods!(@one $outer $owner, [$($($inner)*)?] {
            let _: $type = Self::$name $(::<$($argument),*>)?;
        });)*
    };
    (impl $owner:ty { $($methods:tt)* }) => {
        methods!(impl [] for $owner { $($methods)* });
    };
    // Only an impl gives `Self` a meaning, and only that of a trait may be for another crate's type.
    (@one [$($outer:tt)*] $owner:ty, [$($inner:tt)*] $body:block) => {
        const _: () = {
            trait Promise {
                fn promise<$($inner)*>() {}
            }
            impl<$($outer)*> Promise for $owner {
                fn promise<$($inner)*>() $body
            }
        };
    };
}

/// The type implements these traits.
macro_rules! traits {
    (impl [$($generics:tt)*] for $type:ty: $($bounds:tt)*) => {
        const _: () = {
            trait Promise: $($bounds)* {}
            impl<$($generics)*> Promise for $type {}
        };
    };
    ($type:ty: $($bounds:tt)*) => {
        traits!(impl [] for $type: $($bounds)*);
    };
}

/// The struct has these fields.
macro_rules! fields {
    ($name:ident $([$($generics:tt)*])? { $($fields:tt)* }) => {
        const _: () = {
            fn promise<$($($generics)*)?>(value: &$name<$($($generics)*)?>) {
                shape!(value, [$name] { $($fields)* });
            }
        };
    };
}

/// The enum has these variants.
macro_rules! variants {
    ($name:ident { $($variant:ident $(($($tuple:tt)*))? $({$($named:tt)*})?,)* .. }) => {
        const _: fn(&$name) = |value| {
            $(shape!(value, [$name::$variant] $(($($tuple)*))? $({$($named)*})?);)*
        };
    };
}

/// The struct or variant is a unit, a tuple or a record of this shape.
macro_rules! shape {
    ($value:ident, [$($path:tt)*]) => {
        if let $($path)* = $value {}
    };
    ($value:ident, [$($path:tt)*] ($($type:ty),*)) => {
        let _: fn($($type),*) -> _ = $($path)*;
        if let $($path)*(..) = $value {}
    };
    ($value:ident, [$($path:tt)*] { $($field:ident: $type:ty,)* .. }) => {
        if let $($path)* { $($field,)* .. } = $value {
            $(
                let found = crate::type_of($field);
                let _: std::marker::PhantomData<$type> = found;
            )*
        }
    };
    // A pattern with no `..` compiles exactly when a literal does.
    ($value:ident, [$($path:tt)*] { $($field:ident: $type:ty),* }) => {
        shape!($value, [$($path)*] { $($field: $type,)* .. });
        if let $($path)* { $($field: _),* } = $value {}
    };
}

mod analytics;
mod analytics_server;
mod caching;
mod ckks_core;
mod imaging;

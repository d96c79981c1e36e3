//! Pins the crate's signatures, traits and fields, and the spelling of its variants.

use std::fmt::{Debug, Display};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::{Value, json};

/// Declares a function with each signature, which passes its arguments on to the real one.
/// That compiles only while the real one takes all that it took, and returns what it returned.
/// Generic parameters go in square brackets.
macro_rules! methods {
    ($owner:ident:) => {};
    ($owner:ident: fn $name:ident $([$($generics:tt)*])?
        ($($arg:ident: $type:ty),* $(,)?) $(-> $output:ty)?; $($rest:tt)*
    ) => {
        #[allow(dead_code)]
        const _: () = {
            fn pinned $(<$($generics)*>)? ($($arg: $type),*) $(-> $output)? {
                $owner::$name($($arg),*)
            }
        };
        methods! { $owner: $($rest)* }
    };
    ($owner:ident: async fn $name:ident $([$($generics:tt)*])?
        ($($arg:ident: $type:ty),* $(,)?) -> $output:ty; $($rest:tt)*
    ) => {
        #[allow(dead_code)]
        const _: () = {
            async fn pinned $(<$($generics)*>)? ($($arg: $type),*) -> $output {
                $owner::$name($($arg),*).await
            }
        };
        methods! { $owner: $($rest)* }
    };
}

/// Checks that each type has these traits, and the four that all of them have.
macro_rules! traits {
    ($($type:ty: [$($traits:tt)*];)*) => {$(
        const _: () = {
            const fn pinned<T: std::fmt::Debug + Send + Sync + Unpin + $($traits)*>() {}
            pinned::<$type>();
        };
    )*};
}

/// Checks that each field can be moved out of its struct, as this type.
macro_rules! fields {
    ($($owner:ty { $($field:ident: $type:ty,)* })*) => {$($(
        const _: fn($owner) -> $type = |owner| owner.$field;
    )*)*};
}

pub(crate) use {fields, methods, traits};

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn assert_written<T: Serialize>(variants: &[T], words: &str) {
    assert_eq!(json!(variants), json!(words.split(' ').collect::<Vec<_>>()));
}

pub fn assert_read<T: DeserializeOwned + PartialEq + Debug>(variants: &[T], words: &str) {
    assert_eq!(parse::<Vec<T>>(words.split(' ').collect()), variants);
}

pub fn assert_shown<T: Display>(variants: &[T], words: &str) {
    let shown: Vec<String> = variants.iter().map(T::to_string).collect();
    assert_eq!(shown.join(" "), words);
}

pub fn assert_spelled<T>(variants: &[T], words: &str)
where
    T: Serialize + DeserializeOwned + Display + PartialEq + Debug,
{
    assert_written(variants, words);
    assert_read(variants, words);
    assert_shown(variants, words);
}

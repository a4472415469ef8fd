//! The secret type, what counts as a secret, and masking.

mod mask;
mod names;
mod shapes;
mod stream;
mod value;

pub use mask::{MASK, MIN_MASKED_CHARS, Masker, abbreviate, contains_mask};
pub use names::{
    is_infrastructure_name, is_proxy_name, is_secret_name, is_secret_setting, is_secret_variable,
    url_password,
};
pub use stream::StreamMasker;
pub use value::Secret;

//! The secret type, what counts as a secret, and masking.

mod credential_file;
mod encodings;
mod finder;
mod issued;
mod json;
mod known;
mod mask;
mod names;
pub mod providers;
mod shapes;
mod stream;
mod value;
mod weak;
mod wrapped;

pub use credential_file::secrets_in_file;
pub use encodings::spellings;
pub use issued::Issued;
pub use json::mask_json;
pub use known::MIN_MASKED_CHARS;
pub use mask::{MASK, Masker, abbreviate, contains_mask};
pub use names::{
    is_infrastructure_name, is_opaque, is_proxy_name, is_secret_name, is_secret_setting,
    is_secret_variable, url_password,
};
pub use stream::StreamMasker;
pub use value::Secret;
pub use weak::Weakness;

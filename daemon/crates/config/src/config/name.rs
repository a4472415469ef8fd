//! What a profile may be called.

pub(super) fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|next| matches!(next, 'a'..='z' | '0'..='9' | '_' | '-'))
}

//! Reads what bash's `declare -px` prints. Nothing in it is ever run.

use std::iter::Peekable;

use crate::backend::Environment;
use crate::grants::is_identifier;

/// The exported variables, less arrays, those without a value and those that are not UTF-8.
pub(crate) fn parse_exports(text: &[u8]) -> Environment {
    let mut bytes = text.iter().copied().peekable();
    let mut exports = Environment::new();
    while bytes.peek().is_some() {
        exports.extend(variable(&unquoted_line(&mut bytes)));
    }
    exports
}

fn variable(line: &[u8]) -> Option<(String, String)> {
    let (flags, assignment) =
        str::from_utf8(line).ok()?.strip_prefix("declare -")?.split_once(' ')?;
    let (name, value) = assignment.split_once('=')?;
    (is_identifier(name) && !flags.contains(['a', 'A']) && !value.contains('\0'))
        .then(|| (name.into(), value.into()))
}

fn unquoted_line(bytes: &mut Peekable<impl Iterator<Item = u8>>) -> Vec<u8> {
    let mut line = Vec::new();
    while let Some(byte) = bytes.next().filter(|&byte| byte != b'\n') {
        if byte == b'"' {
            while let Some(byte) = bytes.next().filter(|&byte| byte != b'"') {
                let escaped = |next: &u8| byte == b'\\' && b"\"\\$`".contains(next);
                line.push(bytes.next_if(escaped).unwrap_or(byte));
            }
        } else if byte == b'$' && bytes.next_if_eq(&b'\'').is_some() {
            while let Some(byte) = bytes.next().filter(|&byte| byte != b'\'') {
                line.push(if byte == b'\\' { escape(bytes) } else { byte });
            }
        } else {
            line.push(byte);
        }
    }
    line
}

/// What follows a backslash in `$'...'`.
fn escape(bytes: &mut Peekable<impl Iterator<Item = u8>>) -> u8 {
    match bytes.next().unwrap_or(b'\\') {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        b'e' | b'E' => 0x1b,
        first @ b'0'..=b'7' => (0..2)
            .map_while(|_| bytes.next_if(|digit| (b'0'..=b'7').contains(digit)))
            .fold(first - b'0', |value, digit| value.wrapping_mul(8) + (digit - b'0')),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_quoting_styles_are_read_and_the_rest_is_skipped() {
        let text = br#"declare -x OLD="two
lines \"q\" \$x \\ \n"
declare -rx NEW=$'caf\303\251\n\'\E'
declare -ax LIST=([0]="a
declare -x INSIDE=b")
declare -x NO_VALUE
declare -x BYTES=$'\377'
declare -x EMPTY=""
"#;
        let expected =
            [("OLD", "two\nlines \"q\" $x \\ \\n"), ("NEW", "café\n'\x1b"), ("EMPTY", "")];
        assert_eq!(parse_exports(text), expected.map(|(k, v)| (k.into(), v.into())).into());
    }
}

//! Losing history or rows.

use super::discard;
use super::words::among;
use crate::risk::Risk;
use crate::shell::{Args, Call, Stream};

const SQL_CLIENTS: &str = "psql mysql mariadb sqlite sqlite3 duckdb sqlcmd sqlplus clickhouse clickhouse-client cockroach cqlsh pgcli mycli usql snowsql bq";

pub(super) fn risks(call: &Call) -> Vec<Risk> {
    match call.program.as_str() {
        "git" => git(&call.args).into_iter().collect(),
        "hg" | "svn" => discard::other(&call.args).into_iter().collect(),
        "dropdb" => vec![Risk::SqlDrop],
        "mysqladmin" if call.args.iter().any(|arg| arg == "drop") => vec![Risk::SqlDrop],
        program if among(program, SQL_CLIENTS) => {
            let input = if let Stream::Text(text) = &call.input { Some(text) } else { None };
            call.args.iter().chain(input).flat_map(|text| sql(text)).collect()
        }
        _ => Vec::new(),
    }
}

fn git(args: &[String]) -> Option<Risk> {
    let global = Args::leading(args, "-C -c --git-dir --work-tree --namespace");
    let (verb, rest) = args[args.len() - global.operands.len()..].split_first()?;
    let args = Args::anywhere(rest, "-e -o --exclude --push-option");
    let rehearses = args.has("-n --dry-run");
    match verb.as_str() {
        "reset" => args.has("--hard").then_some(Risk::GitReset),
        "clean" => (args.has("-f --force") && !rehearses).then_some(Risk::GitClean),
        "branch" => (args.has("-D") || args.has("-d --delete") && args.has("-f --force"))
            .then_some(Risk::GitBranch),
        "push" => {
            let forced = args.has("-f --force --force-with-lease --mirror -d --delete")
                || args.operands.iter().any(|refspec| refspec.starts_with(['+', ':']));
            (forced && !rehearses).then_some(Risk::GitPush)
        }
        _ => discard::git(verb, rest),
    }
}

/// In one pass, since a comment may hold a quote and a string a comment's mark.
fn without_quotes_and_comments(sql: &str) -> String {
    // A `--` with no blank after it is the client's own option, as in `--command=…`.
    const SPANS: [(&str, &str, &str); 4] =
        [("'", "'", " _ "), ("\"", "\"", " _ "), ("-- ", "\n", " "), ("/* ", "*/", " ")];
    let text = format!("{sql}\n");
    let (mut code, mut rest) = (String::new(), text.as_str());
    while let Some(letter) = rest.chars().next() {
        let Some((open, close, stand_in)) = SPANS.iter().find(|span| rest.starts_with(span.0))
        else {
            code.push(letter);
            rest = &rest[letter.len_utf8()..];
            continue;
        };
        // What is never closed may have been misread, so it counts as code.
        let Some((_, after)) = rest[open.len()..].split_once(close) else { break };
        code += stand_in;
        rest = after;
    }
    code + rest
}

fn sql(text: &str) -> Vec<Risk> {
    let code = without_quotes_and_comments(text).to_lowercase();
    let judge = |statement: &str| {
        let words: Vec<&str> = statement
            .split(|c: char| c.is_whitespace() || c == '=' || c == '(')
            .filter(|word| !word.is_empty())
            .collect();
        let opening = words.iter().position(|word| !word.starts_with('-'));
        let last_where = words.iter().rposition(|word| *word == "where");
        words.windows(2).enumerate().find_map(|(at, pair)| match *pair {
            ["drop", object] if among(object, "table database schema keyspace") => {
                Some(Risk::SqlDrop)
            }
            ["truncate", _] if opening == Some(at) => Some(Risk::SqlTruncate),
            ["delete", "from"] if last_where < Some(at) => Some(Risk::SqlDelete),
            _ => None,
        })
    };
    code.split(';').filter_map(judge).collect()
}

//! A program's arguments, read by the usual conventions for options.

/// Arguments split into options and operands.
#[derive(Debug, Default)]
pub(crate) struct Args<'a> {
    /// `-x` or `--name`, with the value if it takes one. Clusters are taken apart.
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// Options may follow operands. `valued` lists, with spaces, those that take a value.
    pub fn anywhere(args: &'a [String], valued: &str) -> Self {
        Self::parse(args, valued, false)
    }

    /// Options end at the first operand, as for programs that start another.
    pub fn leading(args: &'a [String], valued: &str) -> Self {
        Self::parse(args, valued, true)
    }

    fn parse(args: &'a [String], valued: &str, leading: bool) -> Self {
        let takes_value = |option: &str| valued.split(' ').any(|name| name == option);
        let mut parsed = Self::default();
        let mut rest = args.iter().map(String::as_str);
        while let Some(arg) = rest.next() {
            if arg == "--" {
                break;
            } else if arg.starts_with("--") || takes_value(arg) && !arg.is_empty() {
                let (name, value) = match arg.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (arg, takes_value(arg).then(|| rest.next()).flatten()),
                };
                parsed.options.push((name.to_owned(), value));
            } else if arg.starts_with('-') && arg != "-" {
                for (at, letter) in arg.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    if takes_value(&name) {
                        let attached = &arg[at + letter.len_utf8()..];
                        let value = if attached.is_empty() { rest.next() } else { Some(attached) };
                        parsed.options.push((name, value));
                        break;
                    }
                    parsed.options.push((name, None));
                }
            } else {
                parsed.operands.push(arg);
                if leading {
                    break;
                }
            }
        }
        parsed.operands.extend(rest);
        parsed
    }

    /// Whether any of the space-separated `names` is given. Long ones may be abbreviated.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(given, _)| is_one_of(given, names))
    }

    pub fn values(&self, names: &'a str) -> impl Iterator<Item = &'a str> {
        let given = self.options.iter().filter(move |(given, _)| is_one_of(given, names));
        given.filter_map(|(_, value)| *value)
    }

    pub fn value(&self, names: &'a str) -> Option<&'a str> {
        self.values(names).next()
    }

    pub fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).copied().unwrap_or_default()
    }
}

fn is_one_of(given: &str, names: &str) -> bool {
    names.split(' ').any(|name| name == given || given.len() > 2 && name.starts_with(given))
}

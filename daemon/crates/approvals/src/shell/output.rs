//! What a program prints, as far as its arguments tell.

use super::escapes::decode;
use super::words::substituted;
use super::{Args, Reader, Stream};

/// Tools whose output is meant for `eval`, and only sets up the shell.
const PRINT_SETTINGS: &[&str] = &[
    "brew",
    "conda",
    "direnv",
    "dircolors",
    "fnm",
    "mamba",
    "micromamba",
    "mise",
    "nodenv",
    "opam",
    "pyenv",
    "rbenv",
    "ssh-agent",
];

impl Stream {
    pub(super) fn size(&self) -> usize {
        if let Stream::Text(text) = self { text.len() } else { 0 }
    }

    pub(super) fn followed_by(self, next: Stream) -> Stream {
        match (self, next) {
            (Stream::Nothing, only) | (only, Stream::Nothing) => only,
            (Stream::Text(first), Stream::Text(second)) => Stream::Text(first + &second),
            (Stream::Fetched, _) | (_, Stream::Fetched) => Stream::Fetched,
            _ => Stream::Unknown,
        }
    }
}

impl Reader<'_> {
    pub(super) fn output(&mut self, program: &str, args: &[String], input: &Stream) -> Stream {
        let options = Args::anywhere(args, "");
        match program {
            "echo" => {
                let is_flag =
                    |arg: &&String| matches!(arg.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en");
                let (flags, words) = args.split_at(args.iter().take_while(is_flag).count());
                let line =
                    words.join(" ") + if flags.iter().any(|f| f.contains('n')) { "" } else { "\n" };
                Stream::Text(if flags.iter().any(|f| f.contains('e')) {
                    decode(&line)
                } else {
                    line
                })
            }
            "printf" => printf(&Args::leading(args, "").operands),
            "pwd" => Stream::Text(self.scope.cwd.clone()),
            "which" | "command" if options.operands.len() == 1 => {
                Stream::Text(format!("/usr/bin/{}", options.operand(0)))
            }
            "cat" if options.operands.is_empty() => input.clone(),
            "cat" => options.operands.iter().fold(Stream::Nothing, |so_far, file| {
                let content = if *file == "-" {
                    input.clone()
                } else {
                    self.content(&self.scope.resolve(file))
                };
                so_far.followed_by(if content == Stream::Nothing {
                    Stream::Unknown
                } else {
                    content
                })
            }),
            "tee" => {
                for file in &options.operands {
                    self.store(self.scope.resolve(file), input.clone());
                }
                input.clone()
            }
            "curl" | "wget" => self.download(program, args),
            "nc" | "ncat" | "socat" | "http" | "https" | "xxd" | "openssl" | "uudecode" => {
                Stream::Fetched
            }
            "base64" | "base32" | "basenc" if options.has("-d -D --decode") => Stream::Fetched,
            _ if *input == Stream::Fetched => Stream::Fetched,
            _ if PRINT_SETTINGS.contains(&program) => Stream::Settings,
            _ => Stream::Unknown,
        }
    }

    fn download(&mut self, program: &str, args: &[String]) -> Stream {
        let target = if program == "curl" { "-o --output" } else { "-O --output-document" };
        let options = Args::anywhere(args, target);
        let mut files: Vec<&str> = options.values(target).collect();
        if files.is_empty() && (program == "wget" || options.has("-O --remote-name")) {
            files = options.operands.iter().filter_map(|url| url.rsplit('/').next()).collect();
        }
        for file in files {
            let path = self.scope.resolve(file);
            self.reading.writes.push((path.clone(), self.scope.clone()));
            self.store(path, Stream::Fetched);
        }
        Stream::Fetched
    }

    pub(super) fn store(&mut self, path: String, content: Stream) {
        let earlier = self.files.remove(&path).unwrap_or_default();
        // Overwriting is read as appending, since an earlier branch may be the one that runs.
        let content = match (earlier, content) {
            (Stream::Text(first), Stream::Unknown) => Stream::Text(first),
            (Stream::Unknown, second) => second,
            (earlier, content) => earlier.followed_by(content),
        };
        if path != "/dev/null" && self.spend(content.size()) {
            self.files.insert(path, content);
        }
    }

    pub(super) fn content(&mut self, path: &str) -> Stream {
        if path.starts_with("/dev/tcp/") {
            return Stream::Fetched;
        }
        let size = self.files.get(path).map_or(0, Stream::size);
        if !self.spend(size) {
            return Stream::Unknown;
        }
        self.files.get(path).cloned().unwrap_or_default()
    }
}

fn printf(operands: &[&str]) -> Stream {
    let Some((format, values)) = operands.split_first() else { return Stream::Nothing };
    let format = decode(format).replace("%b", "%s");
    let pieces: Vec<&str> = format.split("%s").collect();
    if pieces.iter().any(|piece| piece.contains('%')) || format.len() * values.len() > 1 << 20 {
        return Stream::Text(substituted(Stream::Unknown));
    }
    let mut values = values.iter().peekable();
    let mut printed = String::new();
    loop {
        printed += pieces[0];
        for piece in &pieces[1..] {
            printed += &decode(values.next().unwrap_or(&""));
            printed += piece;
        }
        if pieces.len() == 1 || values.peek().is_none() {
            return Stream::Text(printed);
        }
    }
}

//! Records a call, and follows it into whatever it runs in turn.

use super::words::leading_name;
use super::{
    Args, Call, FETCHED, Reader, SETTINGS, Sign, Stream, UNKNOWN, is_placeholder, wrappers,
};
use crate::wildcard::has_wildcard;

const SHELLS: &[&str] =
    &["sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh", "rbash"];
/// Words that the grammar takes for a program after `time`, `!` or `coproc`.
const KEYWORDS: &[&str] = &["{", "!", "if", "then", "else", "elif", "while", "until", "do"];
/// The directory is copied into every call, so it must stay as short as a real one.
const MAX_PATH_BYTES: usize = 4096;

impl Reader<'_> {
    /// Returns what the call prints.
    pub(super) fn invoke(&mut self, argv: &[String], input: &Stream) -> Stream {
        let Some((path, args)) = argv.split_first() else { return Stream::Nothing };
        // Each word may be joined to the directory or to another word, or get a copy of the input.
        let longest = argv.iter().map(String::len).max().unwrap_or_default();
        if !self.spend(argv.len().saturating_mul(1 + longest + self.scope.cwd.len() + input.size()))
        {
            return Stream::Unknown;
        }
        let program = path.rsplit('/').next().unwrap_or_default();
        self.reading.calls.push(Call {
            program: program.to_owned(),
            path: path.clone(),
            args: args.to_vec(),
            input: input.clone(),
            scope: self.scope.clone(),
        });
        if program.contains(FETCHED) {
            self.note(Sign::RunsFetchedText);
        } else if *path != SETTINGS.to_string()
            && (program.contains(is_placeholder) || has_wildcard(program))
        {
            self.note(Sign::ComputedProgram);
        } else if path.contains('/') {
            self.run_file(path, input, true);
        }
        self.deeper(|reader| reader.follow(program, args, input))
    }

    fn follow(&mut self, program: &str, args: &[String], input: &Stream) -> Stream {
        match program {
            _ if SHELLS.contains(&program) => {
                return self.apart(|reader| reader.shell(args, input));
            }
            _ if KEYWORDS.contains(&program) => return self.invoke(args, input),
            "eval" => return self.script(&args.join(" "), input),
            "source" | "." => self.run_file(args.first().map_or("", String::as_str), input, false),
            "cd" | "pushd" => {
                self.scope.cwd = match Args::anywhere(args, "").operands.first() {
                    None => self.place.home.clone(),
                    Some(&"-") => UNKNOWN.to_string(),
                    Some(directory) => self.scope.resolve(directory),
                };
                if self.scope.cwd.len() > MAX_PATH_BYTES {
                    self.scope.cwd = UNKNOWN.to_string();
                }
            }
            "popd" => self.scope.cwd = UNKNOWN.to_string(),
            "read" | "mapfile" | "readarray" | "getopts" => self.forget(args),
            "printf" if args.first().is_some_and(|arg| arg == "-v") => self.forget(args),
            "trap" if args.len() > 1 => {
                self.apart(|reader| {
                    reader.script(Args::leading(args, "").operand(0), &Stream::Nothing)
                });
            }
            "alias" => {
                for (_, script) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.apart(|reader| reader.script(script, &Stream::Nothing));
                }
            }
            "xargs" | "parallel" => return self.apart(|reader| reader.xargs(program, args, input)),
            "find" | "fd" | "fdfind" => return self.apart(|reader| reader.find(args)),
            _ => {
                return self
                    .wrapped(program, args, input)
                    .unwrap_or_else(|| self.output(program, args, input));
            }
        }
        Stream::Nothing
    }

    fn forget(&mut self, names: &[String]) {
        for name in names.iter().filter(|name| leading_name(name) == *name) {
            self.variables.insert(name.clone(), UNKNOWN.to_string());
        }
    }

    fn wrapped(&mut self, program: &str, args: &[String], input: &Stream) -> Option<Stream> {
        if matches!(program, "su" | "runuser" | "script" | "flock" | "sg") {
            let options = Args::anywhere(args, "-c --command");
            if let Some(script) = options.value("-c --command") {
                return Some(self.apart(|reader| reader.script(script, input)));
            }
        }
        if matches!(program, "su" | "at" | "batch") {
            self.run_stream(input.clone());
        }
        let (wrapper, argv) = wrappers::unwrap(program, args)?;
        let run = |reader: &mut Self| {
            if wrapper.elsewhere {
                reader.scope.elsewhere = true;
                reader.scope.cwd = UNKNOWN.to_string();
            }
            match (wrapper.joins, argv.is_empty()) {
                (true, true) => reader.run_stream(input.clone()),
                (true, false) => reader.script(&argv.join(" "), input),
                (false, _) => reader.invoke(&argv, input),
            }
        };
        // These two run built-ins such as `cd` in the shell itself.
        Some(if matches!(program, "builtin" | "command") { run(self) } else { self.apart(run) })
    }

    fn shell(&mut self, args: &[String], input: &Stream) -> Stream {
        // `+c` is `-c`, `+n` turns nothing on, and `-` ends the options.
        let as_option = |arg: &String| match arg.strip_prefix('+') {
            Some(flags) => format!("-x{}", flags.replace('n', "")),
            None if arg == "-" => "--".to_owned(),
            None => arg.clone(),
        };
        let respelled: Vec<String> = args.iter().map(as_option).collect();
        let mut options = Args::leading(&respelled, "-o -O --rcfile --init-file");
        let operands = &args[args.len() - options.operands.len()..];
        options.operands = operands.iter().map(String::as_str).collect();
        if options.has("-n --version --help") {
            return Stream::Unknown;
        }
        if options.has("-c") {
            let outer = self.variables.clone();
            self.spend(outer.iter().map(|(name, value)| name.len() + value.len()).sum());
            for (position, value) in options.operands.iter().skip(1).enumerate() {
                self.variables.insert(position.to_string(), (*value).to_owned());
            }
            if let Some(rest) = options.operands.get(2..) {
                self.variables.extend(["@", "*"].map(|all| (all.to_owned(), rest.join(" "))));
            }
            let output = self.script(options.operand(0), input);
            self.variables = outer;
            return output;
        }
        match options.operands.first() {
            Some(file) if !options.has("-s") => self.run_file(file, input, false),
            _ => return self.run_stream(input.clone()),
        }
        Stream::Unknown
    }

    /// Follows a script file, if this same command wrote it.
    fn run_file(&mut self, path: &str, input: &Stream, by_shebang: bool) {
        if matches!(path, "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0") {
            self.run_stream(input.clone());
            return;
        }
        let path = self.scope.resolve(path);
        match self.content(&path) {
            Stream::Text(text) if by_shebang && names_another_interpreter(&text) => {}
            // A program's output saved to a file is a file like any other.
            Stream::Unknown if !path.starts_with("/dev/fd/") => {}
            content => {
                // Taken out meanwhile, as a script may well name itself.
                let stored = self.files.remove(&path);
                self.run_stream(content);
                self.files.extend(stored.map(|content| (path, content)));
            }
        }
    }

    fn run_stream(&mut self, script: Stream) -> Stream {
        match script {
            Stream::Text(text) => {
                return self.apart(|reader| reader.script(&text, &Stream::Nothing));
            }
            Stream::Fetched => self.note(Sign::RunsFetchedText),
            Stream::Unknown => self.note(Sign::RunsPipedText),
            Stream::Nothing | Stream::Settings => {}
        }
        Stream::Unknown
    }

    fn xargs(&mut self, program: &str, args: &[String], input: &Stream) -> Stream {
        let valued =
            "-a -d -E -I -L -n -P -s -j --arg-file --delimiter --max-args --max-procs --jobs";
        let options = Args::leading(args, valued);
        let items = match input {
            Stream::Text(text) => shlex::split(text).unwrap_or_else(|| vec![UNKNOWN.to_string()]),
            Stream::Fetched => vec![FETCHED.to_string()],
            _ => vec![UNKNOWN.to_string()],
        };
        let mut argv: Vec<String> =
            options.operands.iter().map(|word| (*word).to_owned()).collect();
        let slot = options.value("-I --replace").unwrap_or("{}");
        if argv.is_empty() {
            return if program == "parallel" {
                self.run_stream(input.clone())
            } else {
                Stream::Unknown
            };
        } else if !slot.is_empty() && argv.iter().any(|word| word.contains(slot)) {
            let item = items.join(" ");
            if !self.spend(argv.iter().map(|word| word.matches(slot).count() * item.len()).sum()) {
                return Stream::Unknown;
            }
            argv.iter_mut().for_each(|word| *word = word.replace(slot, &item));
        } else {
            argv.extend(items);
        }
        self.scope.in_bulk = true;
        match program {
            "parallel" => self.script(&argv.join(" "), &Stream::Nothing),
            _ => self.invoke(&argv, &Stream::Nothing),
        };
        Stream::Unknown
    }

    fn find(&mut self, args: &[String]) -> Stream {
        self.scope.in_bulk = true;
        let starts = ["-exec", "-execdir", "-ok", "-okdir", "-x", "-X", "--exec", "--exec-batch"];
        let mut rest = args.iter();
        while rest.any(|arg| starts.contains(&arg.as_str())) {
            let words = rest.by_ref().take_while(|arg| *arg != ";" && *arg != "+");
            let argv: Vec<String> =
                words.map(|word| word.replace("{}", &UNKNOWN.to_string())).collect();
            self.invoke(&argv, &Stream::Nothing);
        }
        Stream::Unknown
    }
}

fn names_another_interpreter(script: &str) -> bool {
    let first = script.lines().next().unwrap_or_default();
    first.starts_with("#!") && !first.split(['/', ' ']).any(|word| SHELLS.contains(&word))
}

//! Programs whose arguments are another command.

use super::Args;

pub(super) struct Wrapper {
    /// The programs, separated by spaces.
    programs: &'static str,
    /// The subcommand that wraps, if the program has several.
    verb: &'static str,
    /// Options that take a value.
    valued: &'static str,
    /// Operands before the command, such as the duration of `timeout`.
    skip: usize,
    /// The command's words are joined and given to a shell.
    pub joins: bool,
    pub elsewhere: bool,
}

const fn plain(programs: &'static str, valued: &'static str, skip: usize) -> Wrapper {
    Wrapper { programs, verb: "", valued, skip, joins: false, elsewhere: false }
}

pub(crate) const SUDO_VALUED: &str = "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot --role --type";

const WRAPPERS: &[Wrapper] = &[
    plain("sudo doas pkexec run0", SUDO_VALUED, 0),
    plain("env", "-u -C -S --unset --chdir --split-string", 0),
    plain("nohup setsid builtin command busybox toybox coproc unbuffer fakeroot chronic", "", 0),
    plain("exec", "-a", 0),
    plain("time", "-f -o --format --output", 0),
    plain("nice ionice", "-n -c --adjustment --class --classdata", 0),
    plain("stdbuf", "-i -o -e --input --output --error", 0),
    plain("strace ltrace", "-e -o -p -s -u -E -P", 0),
    plain(
        "unshare nsenter setpriv prlimit systemd-run",
        "-t --target --unit --property --uid --reuid --regid",
        0,
    ),
    plain("runuser", "-u -g -G --user --group", 0),
    plain("sshpass", "-p -f -d -P", 0),
    plain("npx", "-p --package", 0),
    plain("timeout", "-s -k --signal --kill-after", 1),
    plain("flock", "-w -E --timeout --wait --conflict-exit-code", 1),
    plain("chroot taskset chrt gosu su-exec", "--userspec --groups", 1),
    Wrapper {
        verb: "run",
        ..plain(
            "uv poetry pipenv pdm conda micromamba",
            "-n -p --name --with --python --project",
            0,
        )
    },
    Wrapper { verb: "exec", ..plain("bundle npm pnpm yarn", "", 0) },
    Wrapper { joins: true, ..plain("watch", "-n --interval", 0) },
    Wrapper {
        joins: true,
        elsewhere: true,
        ..plain("ssh", "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w", 1)
    },
    Wrapper {
        verb: "exec",
        elsewhere: true,
        ..plain(
            "docker podman docker-compose kubectl",
            "-e -u -w -n -c --env --env-file --user --workdir --namespace --container",
            1,
        )
    },
];

/// The wrapper that `program` is, and the command in its `args`.
pub(super) fn unwrap(program: &str, args: &[String]) -> Option<(&'static Wrapper, Vec<String>)> {
    let wrapper = WRAPPERS.iter().find(|w| w.programs.split(' ').any(|name| name == program))?;
    let mut rest = args;
    if !wrapper.verb.is_empty() {
        rest = &args[args.iter().position(|arg| arg == wrapper.verb)? + 1..];
    }
    let options = Args::leading(rest, wrapper.valued);
    if program == "command" && options.has("-v -V") {
        return None;
    }
    rest = &rest[rest.len() - options.operands.len()..];
    if wrapper.skip > 0 {
        // Options may also follow the host or the container.
        rest = rest.get(wrapper.skip..)?;
        rest = &rest[rest.len() - Args::leading(rest, wrapper.valued).operands.len()..];
    }
    let split = options.value("-S --split-string").filter(|_| program == "env");
    let words =
        split.and_then(shlex::split).unwrap_or_default().into_iter().chain(rest.iter().cloned());
    let is_setting = |word: &String| !wrapper.joins && (word == "-" || word.contains('='));
    Some((wrapper, words.skip_while(is_setting).collect()))
}

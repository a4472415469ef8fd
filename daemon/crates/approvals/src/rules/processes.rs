//! Stopping processes, services and the machine, and gaining rights.

use super::words::among;
use crate::risk::Risk;
use crate::shell::{Args, Call, SUDO_VALUED, Stream, is_placeholder};

pub(super) fn risk(call: &Call) -> Option<Risk> {
    let args = Args::anywhere(&call.args, "");
    let says = |words: &str| args.operands.iter().any(|operand| among(operand, words));
    match call.program.as_str() {
        "shutdown" => (!args.has("-c --show")).then_some(Risk::Shutdown),
        "reboot" | "halt" | "poweroff" => Some(Risk::Shutdown),
        "init" | "telinit" => says("0 6").then_some(Risk::Shutdown),
        "systemctl"
            if among(args.operand(0), "status show cat is-active is-enabled list-dependencies") =>
        {
            None
        }
        "systemctl" | "loginctl"
            if says(
                "poweroff reboot halt kexec soft-reboot poweroff.target reboot.target halt.target",
            ) =>
        {
            Some(Risk::Shutdown)
        }
        "systemctl" | "service" | "rc-service" | "supervisorctl" | "pm2" => {
            let stops = says(
                "stop restart try-restart reload-or-restart force-reload kill disable mask isolate delete",
            );
            let is_agent = args.operands.iter().any(|unit| unit.starts_with("hermes"));
            stops.then_some(if is_agent { Risk::Agent } else { Risk::Service })
        }
        _ if call.path.starts_with("/etc/init.d/") => says("stop restart").then_some(Risk::Service),
        "docker" | "podman" | "docker-compose" | "nerdctl" | "kubectl" => {
            let args = Args::anywhere(
                &call.args,
                "-f -p -H -n -c --file --project-name --host --context --namespace --profile",
            );
            let group =
                usize::from(among(args.operand(0), "compose container volume system rollout"));
            among(args.operand(group), "stop restart kill rm down prune delete drain")
                .then_some(Risk::Container)
        }
        "kill" => kill(call),
        "killall5" => Some(Risk::KillAll),
        "pkill" | "killall" => (!args.has("-0")).then_some(Risk::ForceKill),
        "fuser" => args.has("-k --kill").then_some(Risk::ForceKill),
        "hermesd" => Some(Risk::Agent),
        "hermes" | "hermesctl" => {
            says("update stop restart uninstall install set unset edit trust approve run")
                .then_some(Risk::Agent)
        }
        "sudo" => {
            let args = Args::leading(&call.args, SUDO_VALUED);
            if args.has("-S --stdin") && call.input != Stream::Nothing {
                return Some(Risk::SudoPassword);
            }
            args.has("-S -A -s -i -l --stdin --askpass --shell --login --list")
                .then_some(Risk::SudoOptions)
        }
        _ => None,
    }
}

/// As in `kill $(pgrep node)`, which is `pkill` by another name.
pub(super) fn kills_what_a_search_found(calls: &[Call]) -> bool {
    calls.iter().any(|call| among(&call.program, "pgrep pidof"))
        && calls.iter().any(|call| {
            call.program == "kill"
                && call.args.first().is_some_and(|first| first != "-0")
                && call.args.iter().any(|arg| arg.contains(is_placeholder))
        })
}

fn kill(call: &Call) -> Option<Risk> {
    let args: Vec<&str> = call.args.iter().map(String::as_str).collect();
    let (signal, targets) = match &args[..] {
        ["-s" | "-n" | "--signal", signal, targets @ ..] => (*signal, targets),
        [signal, targets @ ..] if signal.starts_with('-') => {
            (signal.trim_start_matches('-'), targets)
        }
        targets => ("TERM", targets),
    };
    let signal = signal.to_uppercase();
    let signal = signal.trim_start_matches("SIGNAL=").trim_start_matches("SIG");
    if among(signal, "0 L") {
        None
    } else if targets.contains(&"-1") {
        Some(Risk::KillAll)
    } else {
        (among(signal, "9 KILL") || call.scope.in_bulk || targets.contains(&"1"))
            .then_some(Risk::ForceKill)
    }
}

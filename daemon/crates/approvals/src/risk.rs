//! The categories that a command can fall into.

/// How a category is treated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// Refused in every mode.
    Never,
    /// Needs approval, except in a sandbox that shares no files with the host.
    Local,
    /// Needs approval on every backend, as it can reach past any sandbox.
    Outward,
    /// Like `Local` in an interactive chat. Elsewhere it runs, so that no script has to wait.
    Interactive,
    /// Like `Local`, but it could be anything, so no answer about it is remembered.
    Opaque,
}

macro_rules! risks {
    ($($name:ident $level:ident $key:literal $description:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Risk { $($name),* }

        impl Risk {
            #[cfg(test)]
            pub const ALL: &[Risk] = &[$(Risk::$name),*];

            pub fn level(self) -> Level {
                match self { $(Risk::$name => Level::$level),* }
            }

            /// The category's name in requests and in `command_allowlist`. These are stored.
            pub fn key(self) -> &'static str {
                match self { $(Risk::$name => $key),* }
            }

            /// Completes "This command …".
            pub fn description(self) -> &'static str {
                match self { $(Risk::$name => $description),* }
            }
        }
    };
}

risks! {
    WipeSystem Never "wipe system directory" "removes the root, a home or a system directory";
    FormatFilesystem Never "format filesystem" "makes a filesystem";
    WriteDisk Never "write to block device" "writes to a raw disk";
    ForkBomb Never "fork bomb" "is a fork bomb";
    KillAll Never "kill all processes" "signals every process";
    Shutdown Never "shutdown" "shuts down or restarts the machine";
    SudoPassword Never "sudo password on stdin" "feeds sudo a password";

    RecursiveDelete Local "recursive delete" "deletes recursively";
    RootPathDelete Local "delete in root path" "deletes outside the working directory";
    FindDelete Local "find -delete" "deletes every file that a search finds";
    BulkDelete Local "xargs with rm" "deletes a list of files that is not known beforehand";
    WorldWritable Local "world/other-writable permissions" "makes files writable by everyone";
    ChownRoot Local "recursive chown to root" "gives a directory tree to root";
    DiskCopy Local "disk copy" "copies raw data with dd";
    Partition Local "partition disk" "changes partitions or volumes";
    ChmodAndRun Local "chmod +x followed by immediate execution" "makes a file executable and runs it";
    SystemConfig Local "overwrite system config" "changes system files";
    Credentials Local "overwrite credentials" "changes SSH or credential files";
    ShellStartup Local "overwrite shell start-up file" "changes a shell start-up file";
    Settings Local "overwrite env or config file" "changes a .env or config.yaml file";
    Crontab Local "replace crontab" "replaces or removes the crontab";
    GitReset Local "git reset --hard" "discards uncommitted changes";
    GitClean Local "git clean with force" "deletes untracked files";
    GitBranch Local "git branch force delete" "deletes a branch that may be unmerged";
    Service Local "stop/restart system service" "stops or restarts a service";
    Container Local "stop/restart container" "stops, restarts or removes containers or their volumes";
    ForceKill Local "force kill processes" "kills processes by force or by pattern";
    Agent Local "control the agent" "stops, updates or reconfigures the agent itself";
    SudoOptions Local "sudo with privilege flag" "uses sudo for a shell, a password helper or a list of rights";
    RemoteCode Local "pipe remote content to shell" "runs downloaded or decoded text";
    InlineCode Local "script execution via -e/-c flag" "runs inline code in an interpreter";
    DocumentCode Local "script execution via heredoc" "feeds code to an interpreter";
    ToolRunsProgram Local "program run by a tool option" "has a reading tool run a program";
    Script Local "execute_code" "runs Python without confinement";

    DiscardChanges Interactive "discard uncommitted changes" "overwrites or removes files whose changes may be uncommitted";
    DropSavedWork Interactive "drop stash or reflog" "drops stashed work or the means to recover commits";

    SqlDrop Outward "SQL DROP" "drops a table or a database";
    SqlTruncate Outward "SQL TRUNCATE" "empties a table";
    SqlDelete Outward "SQL DELETE without WHERE" "deletes every row of a table";
    GitPush Outward "git force push" "rewrites or deletes remote history";
    Elsewhere Outward "destructive remote command" "does something destructive on another machine or in a container";

    PipedCode Opaque "pipe to shell" "runs another program's output as commands";
    ComputedProgram Opaque "computed command" "runs a program whose name is not known beforehand";
    Unparsed Opaque "unparsed command" "could not be read as a shell command";
}

impl Risk {
    /// Whether all that is flagged is running code, which `execute_code` does too.
    pub fn is_own_code(self) -> bool {
        matches!(self, Self::InlineCode | Self::DocumentCode | Self::ChmodAndRun)
    }

    /// Whether an entry of `command_allowlist` names this category, as we or Python Hermes save it.
    pub fn is_named(self, entry: &str) -> bool {
        let python_suffix = match self {
            Self::GitReset => " (destroys uncommitted changes)",
            Self::GitClean => " (deletes untracked files)",
            Self::GitPush => " (rewrites remote history)",
            Self::SudoOptions => " (stdin/askpass/shell/list)",
            _ => "",
        };
        entry.strip_suffix(python_suffix).unwrap_or(entry) == self.key()
    }
}

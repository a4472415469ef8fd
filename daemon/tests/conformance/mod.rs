//! One set of promises, kept by every backend.

mod cases;
pub mod docker;
mod kubernetes;
mod local;
mod modal;
pub mod rig;
pub mod ssh;

pub use rig::unique_sleep;

/// Makes a test of each case. The module's `rig()` gives a daemon on its backend.
macro_rules! conformance {
    (#[$ignore:meta]) => {
        super::conformance!(@each [#[$ignore]]
            state_carries_over_within_a_session_and_never_between_two
            output_and_exit_codes_arrive_whole
            long_output_can_be_read_whole_with_the_tools
            a_lost_directory_is_reported_and_left
            a_timeout_ends_its_own_tree_only
            a_stop_ends_all_that_the_run_started
            nothing_outlives_the_daemon
            background_jobs_take_input_and_can_be_killed
            file_tools_act_in_the_sandbox
            images_and_documents_are_read_from_the_sandbox
            grants_follow_the_settings_at_each_command
            a_skill_brings_its_grants_and_files
            no_secret_value_is_left_anywhere
        );
        super::conformance!(@one [#[ignore = "needs python3, and what the backend needs"]]
            scripts_run_and_call_tools
        );
    };
    (@each $attributes:tt $($case:ident)*) => { $(super::conformance!(@one $attributes $case);)* };
    (@one [$($attributes:tt)*] $case:ident) => {
        #[test]
        $($attributes)*
        fn $case() {
            super::cases::$case(rig());
        }
    };
}
use conformance;

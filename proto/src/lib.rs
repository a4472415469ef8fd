//! The hermes.v1 gRPC API, and where its socket is.

pub mod home;
pub mod pipes;
pub mod socket;

/// Messages, clients and servers, generated from `hermes/v1/*.proto`.
#[allow(clippy::all, reason = "generated code")]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/hermes.v1.rs"));
}

macro_rules! opaque_debug {
    ($($message:ident),*) => {$(
        impl std::fmt::Debug for v1::$message {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.debug_struct(stringify!($message)).finish_non_exhaustive()
            }
        }
    )*};
}
opaque_debug!(
    Caller,
    ConfigSetRequest,
    ConsoleLink,
    KeyIssued,
    McpLoginRequest,
    ModelChoice,
    RunSecretRequest,
    SkillVariableRequest,
    UserSecretRequest,
    WebhookSubscribeRequest,
    WebhookSubscribed
);

/// The encoded descriptors of `hermes.v1`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The release that both programs report.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The largest message that either side accepts.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// In the metadata of a status that refuses a run for a spent budget: its `turn_exit_reason`.
pub const EXIT_REASON_METADATA: &str = "turn-exit-reason";

/// Set in the environment of every command that an agent runs.
pub const RUN_ID_VARIABLE: &str = "HERMESD_RUN_ID";

/// Shows a field that holds JSON as that value, not as a string.
fn as_json<S: serde::Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    let value = text.as_deref().map(serde_json::from_str::<serde_json::Value>).transpose();
    serde::Serialize::serialize(&value.map_err(serde::ser::Error::custom)?, serializer)
}

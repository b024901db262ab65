//! JSON-RPC's envelopes, and A2A's errors in them.

use axum::Json;
use axum::response::{IntoResponse, Response};
use holdback_jobs::DeskError;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::problem::Refusal;

/// A caller's text may be quoted in an error, but not at any length.
const QUOTED_CHARACTERS_MAX: usize = 1000;
/// Every event of a stream repeats the id.
const ID_BYTES_MAX: usize = 200;

pub type Outcome<T> = Result<T, Failure>;

pub struct Call {
    pub method: String,
    params: Value,
}

impl Call {
    pub fn read(body: Vec<u8>) -> (Replier, Outcome<Self>) {
        let hint = r#"Send one call, as {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "0x..."}}"#;
        let mut call = match serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body))
        {
            Ok(Value::Object(call)) => call,
            Ok(_) => Default::default(),
            Err(error) => {
                let failure = Kind::JsonParse.because(format!("The body is not JSON: {error}"), hint);
                return (Replier(Value::Null), Err(failure));
            }
        };
        let is_id = |id: &Value| id.is_number() || id.as_str().is_some_and(|id| id.len() <= ID_BYTES_MAX);
        let id = call.remove("id").filter(is_id).unwrap_or_default();
        let call = match call.remove("method") {
            Some(Value::String(method))
                if !id.is_null() && call.get("jsonrpc").is_some_and(|it| it == "2.0") =>
            {
                Ok(Self {
                    method,
                    params: call.remove("params").filter(|it| !it.is_null()).unwrap_or(json!({})),
                })
            }
            _ => Err(Kind::InvalidRequest.because("The body is not a call of JSON-RPC 2.0 with an id", hint)),
        };
        (Replier(id), call)
    }

    pub fn params<T: DeserializeOwned>(self) -> Outcome<T> {
        let hint = "Compare them with the method's request in A2A 1.0";
        // serde would also read a struct from a list of its fields.
        if !self.params.is_object() {
            return Err(Kind::InvalidParams.because("`params` is not an object", hint));
        }
        serde_json::from_value(super::protojson::usual(self.params))
            .map_err(|error| Kind::InvalidParams.because(format!("The parameters are wrong: {error}"), hint))
    }
}

/// Answers under a call's id.
#[derive(Clone)]
pub struct Replier(Value);

impl Replier {
    pub fn envelope(&self, outcome: Outcome<Value>) -> Value {
        let mut envelope = json!({ "jsonrpc": "2.0", "id": self.0 });
        match outcome {
            Ok(result) => envelope["result"] = result,
            Err(failure) => envelope["error"] = failure.into_json(),
        }
        envelope
    }

    pub fn respond(&self, outcome: Outcome<Value>) -> Response {
        Json(self.envelope(outcome)).into_response()
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    JsonParse,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    Internal,
    TaskNotFound,
    TaskNotCancelable,
    PushNotificationNotSupported,
    UnsupportedOperation,
    ContentTypeNotSupported,
    VersionNotSupported,
}

impl Kind {
    pub fn because(self, problem: impl Into<String>, hint: impl Into<String>) -> Failure {
        Failure { kind: self, problem: problem.into(), hint: hint.into(), code: None }
    }

    /// For a refusal that is the caller's doing. One that is the node's is an internal error.
    pub fn of(self, refusal: impl Into<Refusal>) -> Failure {
        let problem = refusal.into().problem();
        let kind = if problem.status >= 500 || problem.status == 429 { Self::Internal } else { self };
        Failure { code: Some(problem.code), ..kind.because(problem.detail, problem.hint) }
    }

    fn number_and_reason(self) -> (i32, &'static str) {
        match self {
            Self::JsonParse => (-32700, "JSON_PARSE"),
            Self::InvalidRequest => (-32600, "INVALID_REQUEST"),
            Self::MethodNotFound => (-32601, "METHOD_NOT_FOUND"),
            Self::InvalidParams => (-32602, "INVALID_PARAMS"),
            Self::Internal => (-32603, "INTERNAL_ERROR"),
            Self::TaskNotFound => (-32001, "TASK_NOT_FOUND"),
            Self::TaskNotCancelable => (-32002, "TASK_NOT_CANCELABLE"),
            Self::PushNotificationNotSupported => (-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
            Self::UnsupportedOperation => (-32004, "UNSUPPORTED_OPERATION"),
            Self::ContentTypeNotSupported => (-32005, "CONTENT_TYPE_NOT_SUPPORTED"),
            Self::VersionNotSupported => (-32009, "VERSION_NOT_SUPPORTED"),
        }
    }
}

pub struct Failure {
    kind: Kind,
    problem: String,
    hint: String,
    /// What the HTTP API calls it.
    code: Option<String>,
}

impl Failure {
    pub fn no_push() -> Self {
        let hint = "Follow the task with SubscribeToTask, or add a webhook at /v1/webhooks";
        Kind::PushNotificationNotSupported.because("This node sends no push notifications of A2A", hint)
    }

    fn into_json(self) -> Value {
        let (number, reason) = self.kind.number_and_reason();
        let problem: String = self.problem.chars().take(QUOTED_CHARACTERS_MAX).collect();
        let mut metadata = json!({ "hint": self.hint });
        if let Some(code) = self.code {
            metadata["code"] = code.into();
        }
        let info = json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": reason,
            "domain": "a2a-protocol.org",
            "metadata": metadata,
        });
        json!({ "code": number, "message": format!("{problem}. {}", self.hint), "data": [info] })
    }
}

impl From<DeskError> for Failure {
    fn from(error: DeskError) -> Self {
        Kind::InvalidParams.of(error)
    }
}

//! What a proxy says of a request, and what every answer says of itself.

use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;

/// The last entry of an `X-Forwarded-` header, since only that one is our own proxy's.
pub fn forwarded<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get_all(name).iter().next_back()?.to_str().ok()?.rsplit(',').next().map(str::trim)
}

/// Answers hold parties' text, which no browser may run and no shared cache may keep.
pub async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

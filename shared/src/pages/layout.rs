//! What every page shares: the frame, the style sheet and the security headers.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Response, StatusCode, header};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::text::visible;

/// A checkout with CRLF line ends would change the hash, but not what a browser hashes.
static STYLE: LazyLock<String> = LazyLock::new(|| include_str!("style.css").replace('\r', ""));

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(digest(&SHA256, STYLE.as_bytes()));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
});

pub struct Page {
    pub status: StatusCode,
    pub title: String,
    pub body: Markup,
    pub reloads: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), body, reloads: false }
    }

    pub fn notice(status: StatusCode, title: &str, message: &str) -> Self {
        Self { status, ..Self::new(title, html! { .card.sign-in { h1 { (title) } p { (message) } } }) }
    }

    pub fn reply(self, visitor: Option<&str>) -> Response<String> {
        let mut reply = Response::new(visible(&self.document(visitor).into_string()).into_owned());
        *reply.status_mut() = self.status;
        let fixed = [
            (header::CONTENT_TYPE, "text/html; charset=utf-8"),
            (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        reply.headers_mut().extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
        reply
    }

    fn document(&self, visitor: Option<&str>) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="robots" content="noindex";
                    @if self.reloads { meta http-equiv="refresh" content="5"; }
                    title { (self.title) " · Plumbline" }
                    style { (PreEscaped(STYLE.as_str())) }
                }
                body {
                    nav {
                        span.brand {
                            svg width="14" height="22" viewBox="0 0 14 22" aria-hidden="true" {
                                path d="M6.25 0h1.5v8L13 12.5 7 22 1 12.5 6.25 8z" {}
                            }
                            "Plumbline"
                        }
                        @if let Some(visitor) = visitor {
                            form method="post" { span.muted { (visitor) } button.quiet name="sign_out" { "Sign out" } }
                        }
                    }
                    main { (self.body) }
                }
            }
        }
    }
}

//! Signing in and out. Both forms post to the page that they are on, so there is no address to redirect to.

use http::{
    Response, StatusCode,
    header::{LOCATION, ORIGIN, SET_COOKIE},
};
use maud::html;
use url::Url;

use super::{Place, Visit, layout::Page, session::Session, via_issuer};
use crate::{
    config::{Key, Settings, without_bearer},
    context::Services,
    error::{Error, Result},
};

pub fn form(settings: &Settings, place: &Place, complaint: Option<&str>) -> Page {
    let issuer = settings.oauth.as_ref().filter(|oauth| oauth.page_client.is_some()).map(|oauth| &oauth.issuer_url);
    let body = html! {
        form.card.sign-in method="post" action=[complaint.map(|_| place.link())] {
            h1 { "Sign in" }
            p { "Results can hold warehouse data, so a link alone shows nothing." }
            @if let Some(complaint) = complaint { p.panel.bad role="alert" { (complaint) } }
            @if let Some(issuer) = issuer {
                p { a.button href={ (place.link()) "?" (via_issuer::START) "=1" } { "Sign in with " (issuer.host_str().unwrap_or_default()) } }
            }
            // A password manager files the token under this.
            input hidden name="username" autocomplete="username" value="plumbline";
            label for="token" { "Read token" }
            input #token type="password" name="token" autocomplete="current-password" required autofocus[issuer.is_none()];
            button type="submit" { "Open the result" }
            p.muted {
                @if settings.oauth.is_some() { "A read token is one from " } @else { "It is the token that your agent uses: one from " }
                code { (Key::ReadTokens.name()) } "."
                @if settings.oauth.is_some() && issuer.is_none() {
                    " To sign in here as your agent does, ask the operator to set " code { (Key::OAuthClientId.name()) } "."
                }
            }
        }
    };
    Page { status: StatusCode::UNAUTHORIZED, ..Page::new("Sign in", body) }
}

pub async fn submit(
    services: &Services,
    visit: &Visit<'_>,
    place: &Place,
    visitor: &mut Option<String>,
) -> Result<Response<String>> {
    let settings = services.settings.recent().await?;
    let public = settings.public_url.as_ref().filter(|public| names_as_origin(visit, public));
    let address = public.or(visit.address.as_ref());
    if !is_from_our_page(visit, address) {
        let why = "This form was sent from another site. Open the result's link and sign in there.";
        return Ok(Page::notice(StatusCode::FORBIDDEN, "Not signed in", why).reply(None));
    }
    let session = if field(visit.body, "sign_out").is_some() {
        if let Some(session) = Session::of(&visit.request.headers) {
            session.end(services.store(&settings)?).await?;
        }
        None
    } else {
        let token = field(visit.body, "token").unwrap_or_default();
        let token = without_bearer(token.trim());
        let Some(caller) = settings.callers.identify(token) else {
            return Ok(form(&settings, place, Some("This token is not accepted.")).reply(None));
        };
        *visitor = Some(caller.name.clone());
        Some(Session::start(services.store(&settings)?, token).await?)
    };
    let is_https = address.is_some_and(|address| address.scheme() == "https");
    redirect(&place.link(), &[Session::cookie(session.as_ref(), is_https)])
}

pub fn field(form: &[u8], wanted: &str) -> Option<String> {
    url::form_urlencoded::parse(form).find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}

pub fn redirect(to: &str, cookies: &[String]) -> Result<Response<String>> {
    let reply = Response::builder().status(StatusCode::SEE_OTHER).header(LOCATION, to);
    let reply = cookies.iter().fold(reply, |reply, cookie| reply.header(SET_COOKIE, cookie));
    // A streamed Function URL can hang on an empty body.
    reply.body("\n".to_owned()).map_err(Error::internal)
}

/// The browser's own word comes first, since behind a proxy the server may not know its address.
fn is_from_our_page(visit: &Visit, address: Option<&Url>) -> bool {
    match visit.request.headers.get("sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => !visit.request.headers.contains_key(ORIGIN) || address.is_some_and(|own| names_as_origin(visit, own)),
    }
}

fn names_as_origin(visit: &Visit, address: &Url) -> bool {
    visit.request.headers.get(ORIGIN).is_some_and(|origin| *origin == address.origin().ascii_serialization())
}

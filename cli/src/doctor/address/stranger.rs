//! What the server tells a caller with no good token.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use reqwest::{Response, StatusCode, header::WWW_AUTHENTICATE};
use serde_json::{Value, json};
use shared::{doctor::Check, text::clip};
use url::Url;

use super::Server;

const REFUSAL: &str = "address.refusal";
const CHALLENGE: &str = "address.challenge";
const WRONG_TOKEN: &str = "not-a-token-of-this-server";
const UNGUARDED: &str =
    "Something answers without checking the token. Check the address; if it is right, take the server down.";

impl Server {
    /// Each function checks the token itself, so each is tried.
    pub async fn as_stranger(&self) -> Vec<Check> {
        let wrong = Some(WRONG_TOKEN);
        let replies = tokio::try_join!(
            self.post("", "tools/list", false, None),
            self.post("", "tools/list", false, wrong),
            self.post("", "tools/list", true, wrong),
            self.post("", "tools/call", true, wrong),
        );
        let replies = match replies {
            Ok(replies) => <[Response; 4]>::from(replies),
            Err(error) => return Check::after(self.unanswered(REFUSAL, error), &[CHALLENGE]),
        };
        let asked = ["with no token", "with a wrong token", "to list with a wrong token", "to call with a wrong token"];
        let Some((reply, asked)) =
            replies.iter().zip(asked).find(|(reply, _)| reply.status() != StatusCode::UNAUTHORIZED)
        else {
            return vec![
                Check::ok(REFUSAL, "No token and a wrong token both get 401."),
                self.challenge(&replies[0]).await,
            ];
        };
        let remedy = match reply.status().as_u16() {
            200..300 => UNGUARDED,
            300..400 => "Clients do not follow a redirect or a sign-in page. Give the final address.",
            403 => "Give the stack's public address, and not a Function URL. If it is, look for a firewall rule.",
            404 | 405 => "Check the address: the endpoint is /mcp.",
            _ => "The function's log says why. Most often a secret has not been filled in, or is not JSON.",
        };
        let finding = format!("A request {asked} got HTTP {}, and not 401.", reply.status().as_u16());
        Check::after(Check::fault(REFUSAL, finding, remedy), &[CHALLENGE])
    }

    async fn challenge(&self, refusal: &Response) -> Check {
        let header = refusal.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if !header.to_ascii_lowercase().starts_with("bearer") {
            let remedy = match refusal.headers().contains_key("x-amzn-remapped-www-authenticate") {
                true => "Lambda has renamed it. Give the stack's CloudFront address, which puts it back.",
                false => "Have each proxy pass the header on.",
            };
            return Check::fault(
                CHALLENGE,
                "The 401 has no WWW-Authenticate: Bearer, so a client cannot start a sign-in.",
                remedy,
            );
        }
        let named = header.split_once("resource_metadata=\"").and_then(|(_, rest)| rest.split('"').next());
        let Some(named) = named else {
            return Check::ok(CHALLENGE, "The 401 asks for a bearer token. It offers no OAuth sign-in.");
        };
        let remedy = "Set PLUMBLINE_PUBLIC_URL to the address that clients use.";
        let Some(url) = Url::parse(named).ok().filter(|url| url.origin() == self.url.origin()) else {
            return Check::fault(CHALLENGE, "The 401 sends clients to another host for its OAuth metadata.", remedy);
        };
        let (status, metadata) = match self.http.get(url).timeout(self.limit).send().await {
            Ok(reply) => (reply.status().as_u16(), reply.json::<Value>().await.unwrap_or_default()),
            Err(error) => return self.unanswered(CHALLENGE, error),
        };
        let resource = metadata["resource"].as_str().unwrap_or_default();
        match metadata["authorization_servers"][0].as_str() {
            Some(issuer) if !resource.is_empty() && self.url.as_str().starts_with(resource.trim_end_matches('/')) => {
                self.issuer(issuer).await
            }
            Some(_) => {
                Check::fault(CHALLENGE, "The OAuth metadata is for another address, so clients will reject it.", remedy)
            }
            None => Check::fault(
                CHALLENGE,
                format!("The OAuth metadata that the 401 names gave HTTP {status} and no issuer."),
                "Let /.well-known/ reach the server without a token, and look in its log.",
            ),
        }
    }

    /// A token with a wrong signature is refused only by a server that could read the issuer's keys.
    async fn issuer(&self, issuer: &str) -> Check {
        let (reply, sound) = match Url::parse(issuer).ok().filter(|url| url.origin() == self.url.origin()) {
            // The server restates the metadata of an issuer that clients would not take as it is.
            Some(mut own) => {
                own.set_path("/.well-known/oauth-authorization-server");
                (self.http.get(own).timeout(self.limit).send().await, 200)
            }
            None => {
                let parts = [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": issuer}), json!("unsigned")];
                let token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
                (self.post("", "tools/list", false, Some(&token)).await, 401)
            }
        };
        let issuer = clip(issuer, 200);
        match reply.map(|reply| reply.status().as_u16()) {
            Ok(status) if status == sound => {
                Check::ok(CHALLENGE, format!("The 401 leads to OAuth metadata that names the issuer {issuer}."))
            }
            Ok(200..300) if sound == 401 => {
                Check::fault(CHALLENGE, "A token that nobody signed was accepted.", UNGUARDED)
            }
            Ok(status) => Check::fault(
                CHALLENGE,
                format!("The server cannot reach its OAuth issuer (HTTP {status}), so nobody can sign in."),
                "Check its PLUMBLINE_OAUTH_ISSUER and its network. Its log says what failed.",
            ),
            Err(error) => self.unanswered(CHALLENGE, error),
        }
    }
}

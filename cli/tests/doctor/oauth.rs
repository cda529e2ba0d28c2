use serde_json::json;

use super::Team;
use crate::servers::Server;

#[test]
fn the_issuer_is_reached_and_the_challenge_leads_to_it() {
    let issuer = Server::start(|request, reply| {
        let origin = format!("http://{}", request.header("host"));
        let key = json!({"kty": "OKP", "crv": "Ed25519", "x": "A".repeat(43)});
        let endpoints = json!({"issuer": origin, "jwks_uri": format!("{origin}/keys"), "authorization_endpoint": format!("{origin}/in")});
        match request.path.as_str() {
            "/.well-known/openid-configuration" => reply.json(200, &endpoints),
            "/keys" => reply.json(200, &json!({"keys": [key]})),
            _ => reply.whole(404, "", ""),
        }
    });
    let (team, audience) = (Team::bare(), ("PLUMBLINE_OAUTH_AUDIENCE", "plumbline"));
    let oauth = [("PLUMBLINE_OAUTH_ISSUER", issuer.origin.as_str()), audience];
    team.doctor(&oauth).has("oauth", "ok", "its keys");
    team.doctor(&[("PLUMBLINE_OAUTH_ISSUER", &issuer.url()), audience]).has("oauth", "fault", "has no /.well-known");
    team.doctor(&oauth[..1]).has("settings.values", "fault", "OAUTH_AUDIENCE").has("oauth", "not_checked", "");

    let (_serving, url) = team.serve(&oauth);
    team.doctor_at(&url, &[]).has("address.challenge", "ok", &issuer.origin);
    let (_serving, url) = team.serve(&[oauth[0], ("PLUMBLINE_PUBLIC_URL", &issuer.origin)]);
    team.doctor_at(&url, &[]).has("address.challenge", "fault", "PLUMBLINE_PUBLIC_URL");
}

#[test]
fn a_server_that_cannot_reach_its_issuer_is_at_fault() {
    let (team, down) = (Team::bare(), Server::start(|_, reply| reply.whole(502, "", "")));
    for provider in ["standard", "cognito"] {
        let (_serving, url) = team.serve(&[
            ("PLUMBLINE_OAUTH_ISSUER", &down.origin),
            ("PLUMBLINE_OAUTH_AUDIENCE", "plumbline"),
            ("PLUMBLINE_OAUTH_PROVIDER", provider),
        ]);
        team.doctor_at(&url, &[]).has("address.challenge", "fault", "cannot reach its OAuth issuer (HTTP 503)");
    }
}

#[test]
fn a_server_that_takes_an_unsigned_token_is_at_fault() {
    let careless = Server::start(|request, reply| {
        let origin = format!("http://{}", request.header("host"));
        if request.verb == "GET" {
            reply.json(200, &json!({"resource": origin, "authorization_servers": ["https://issuer.example"]}));
        } else if request.header("authorization").starts_with("Bearer ey") {
            reply.json(200, &request.success());
        } else {
            reply.whole(401, &format!("www-authenticate: Bearer resource_metadata=\"{origin}/metadata\"\r\n"), "");
        }
    });
    Team::bare().doctor_at(&careless.url(), &[]).has("address.challenge", "fault", "nobody signed");
}

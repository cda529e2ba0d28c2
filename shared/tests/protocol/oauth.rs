use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey};
use sandbox::World;
use serde_json::{Value, json};
use shared::{config::Caller, mcp::Role, store::ResultId};

use crate::{harness::*, issuer::*};

const METADATA: &str = "/.well-known/oauth-protected-resource";
const NO_TOKEN: (&str, &str) = ("authorization", "");
const VIA_EDGE: (&str, &str) = ("x-forwarded-host", "plumbline.example");

impl Server {
    pub async fn trusting(issuer: &Issuer, more: &[(&str, &str)]) -> Self {
        let typed = issuer.name.trim_end_matches('/');
        let settings = [("PLUMBLINE_OAUTH_ISSUER", typed), ("PLUMBLINE_OAUTH_AUDIENCE", AUDIENCE)];
        Self::on(World::empty()).await.with(&[&settings, more].concat())
    }

    async fn ping_as(&self, token: &str) -> Response {
        let bearer = format!("Bearer {token}");
        self.send("POST", "/mcp", &[("authorization", &bearer), VIA_EDGE], message("ping", json!({}))).await
    }

    async fn get(&self, path: &str) -> Response {
        self.send("GET", path, &[NO_TOKEN, VIA_EDGE], String::new()).await
    }

    async fn document(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path).await.body).unwrap()
    }

    async fn caller_of(&self, token: &str) -> Option<(String, bool)> {
        let settings = self.services.settings.current().await.unwrap();
        let Caller { name, may_write } = self.services.issuer.verify(settings.oauth.as_ref()?, token).await.ok()?;
        Some((name, may_write))
    }
}

fn challenge(response: &Response) -> &str {
    response.headers["www-authenticate"].to_str().unwrap()
}

#[tokio::test]
async fn a_client_with_no_token_is_told_where_to_sign_in() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer, &[]).await;
    let refused = server.ping_as("").await;
    let expected = format!(
        r#"Bearer realm="plumbline", resource_metadata="https://plumbline.example{METADATA}/mcp", scope="plumbline.read""#
    );
    assert_eq!((refused.status.as_u16(), challenge(&refused)), (401, &*expected));
    for path in ["", "/mcp", "/mcp/"] {
        let metadata = server.document(&format!("{METADATA}{path}")).await;
        assert_eq!(
            (text(&metadata["resource"]), &metadata["authorization_servers"]),
            (AUDIENCE, &json!([issuer.name]))
        );
    }
    let stream = server.document(&format!("{METADATA}/mcp/stream")).await["resource"].take();
    assert_eq!(stream, format!("{AUDIENCE}/stream"));
    assert_eq!(server.ping_as(&issuer.token(json!({"aud": stream}))).await.status, 200);
    assert_eq!(server.get("/.well-known/oauth-authorization-server").await.status, 404);
    assert_eq!(server.as_role(Role::Lists).get(METADATA).await.status, 404, "with OAuth off");
    assert_eq!(server.ping_as(TOKEN).await.status, 200);

    let settings = [("COALESCE_READONLY_MODE", "false"), ("PLUMBLINE_PUBLIC_URL", "https://own.example")];
    let metadata = Server::trusting(&issuer, &settings).await.document(METADATA).await;
    assert_eq!(metadata["resource"], "https://own.example/mcp");
    assert_eq!(metadata["scopes_supported"], json!(["plumbline.read", "plumbline.write"]));
}

#[tokio::test]
async fn an_issuer_that_does_not_list_pkce_is_restated_with_it() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer, &[("PLUMBLINE_OAUTH_PROVIDER", "Cognito")]).await;
    let metadata = server.document(METADATA).await;
    assert_eq!(metadata["authorization_servers"], json!(["https://plumbline.example"]));
    assert_eq!(metadata["scopes_supported"], json!([format!("{AUDIENCE}/plumbline.read")]));
    let restated = server.document("/.well-known/oauth-authorization-server").await;
    assert_eq!(restated["issuer"], "https://plumbline.example");
    assert_eq!(restated["code_challenge_methods_supported"], json!(["S256"]));
    assert_eq!(restated["authorization_endpoint"], format!("{}authorize", issuer.name));
}

#[tokio::test]
async fn each_issuers_claims_give_a_name_and_rights() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer, &[("PLUMBLINE_OAUTH_AUDIENCE", &format!("{AUDIENCE}/, app-id"))]).await;
    let prefixed = format!("openid {AUDIENCE}/plumbline.write");
    for (claims, name, may_write) in [
        // Okta: a person, then a service.
        (json!({"scope": null, "scp": ["openid", "plumbline.write"], "cid": "0oa1", "uid": "00u7"}), "00u7", true),
        (json!({"scope": null, "scp": ["plumbline.read"], "cid": "0oa1", "sub": "0oa1"}), "0oa1", false),
        // Entra: a person, whose roles add nothing to what the client was granted; then an application.
        (
            json!({"aud": "app-id", "scope": null, "scp": "a plumbline.read", "roles": ["plumbline.write"], "azp": "c", "tid": "t", "oid": "9f-1"}),
            "9f-1",
            false,
        ),
        (
            json!({"aud": "app-id", "scope": null, "roles": ["plumbline.write"], "azp": "c", "tid": "t", "oid": "2"}),
            "2",
            true,
        ),
        // Auth0.
        (
            json!({"aud": ["https://a.example/userinfo", AUDIENCE], "sub": "auth0|65", "permissions": ["plumbline.write"]}),
            "auth0|65",
            false,
        ),
        // Cognito, with and without a resource.
        (json!({"token_use": "access", "client_id": "c", "scope": prefixed}), "ann", true),
        (json!({"aud": null, "token_use": "access", "client_id": "c", "scope": prefixed}), "ann", true),
        // Keycloak, with a federated user.
        (
            json!({"aud": [AUDIENCE, "account"], "scope": "email plumbline.read", "sub": "f:1:Ann Lé,x=*"}),
            "f%3A1%3AAnn%20L%C3%A9%2Cx%3D%2A",
            false,
        ),
        (
            json!({"sub": "local", "scope": "plumbline.write", "nbf": from_now(10), "exp": from_now(600) as f64 + 0.5}),
            "local",
            true,
        ),
    ] {
        let token = issuer.token(claims.clone());
        assert_eq!(server.caller_of(&token).await, Some((format!("oauth:{name}"), may_write)), "{claims}");
        assert_eq!(server.ping_as(&token).await.status, 200);
    }
    assert_eq!(issuer.with(|state| state.key_fetches), 1);

    let by_email = Server::trusting(&issuer, &[("PLUMBLINE_OAUTH_NAME_CLAIM", "email")]).await;
    let named = async |claims| by_email.caller_of(&issuer.token(claims)).await.map(|caller| caller.0);
    assert_eq!(named(json!({"email": "ann@a.example"})).await.unwrap(), "oauth:ann@a.example");
    assert_eq!(named(json!({"email": "ann@a.example", "email_verified": false})).await, None);
    assert_eq!(named(json!({})).await, None);
}

#[tokio::test]
async fn a_token_that_is_not_for_here_and_now_is_refused_with_the_reason() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer, &[]).await;
    let elsewhere = "https://staging.example/mcp/plumbline.write";
    for (claims, status, why) in [
        (json!({"exp": from_now(-40)}), 401, "expired"),
        (json!({"exp": null}), 401, "no expiry"),
        (json!({"exp": "never"}), 401, "no expiry"),
        (json!({"nbf": from_now(120)}), 401, "not valid yet"),
        (json!({"iss": "https://other.example/"}), 401, "PLUMBLINE_OAUTH_ISSUER"),
        (json!({"iss": null}), 401, "PLUMBLINE_OAUTH_ISSUER"),
        (json!({"aud": format!("{AUDIENCE}2")}), 401, "/mcp2, which is not in PLUMBLINE_OAUTH_AUDIENCE"),
        (json!({"aud": null, "client_id": AUDIENCE}), 401, "no audience"),
        (json!({"aud": []}), 401, "no audience"),
        (json!({"aud": null, "token_use": "access", "scope": elsewhere}), 401, "staging.example"),
        (
            json!({"aud": "other", "token_use": "access", "scope": format!("{AUDIENCE}/plumbline.read")}),
            401,
            "for other",
        ),
        (json!({"sub": ""}), 401, "no `sub`"),
        // ID and refresh tokens from Cognito and Keycloak, which can carry our audience and scope.
        (json!({"token_use": "id"}), 401, "Send the access token"),
        (json!({"typ": "ID"}), 401, "Send the access token"),
        (json!({"typ": "Refresh"}), 401, "Send the access token"),
        (json!({"typ": "Offline"}), 401, "Send the access token"),
        (json!({"cnf": {"jkt": "x"}}), 401, "DPoP"),
        (json!({"scope": "openid plumbline.reader not.plumbline.write"}), 403, "neither the scope"),
        (json!({"scope": elsewhere}), 403, "neither the scope"),
        // ID tokens from Entra.
        (
            json!({"scope": null, "tid": "t", "azp": "c", "nonce": "n", "roles": ["plumbline.write"]}),
            403,
            "neither the scope",
        ),
        (json!({"scope": null, "tid": "t", "roles": ["plumbline.write"]}), 403, "neither the scope"),
    ] {
        let refused = server.ping_as(&issuer.token(claims.clone())).await;
        assert_eq!(refused.status, status, "{claims}");
        assert_has(&refused.body, why);
        let error = if status == 401 { "invalid_token" } else { "insufficient_scope" };
        assert_has(challenge(&refused), &format!(r#"error="{error}", resource_metadata="https://"#));
    }
}

#[tokio::test]
async fn only_a_published_public_signing_key_counts() {
    let issuer = Issuer::start().await;
    let shared_secret =
        Signer::new(Algorithm::HS256, "oct", EncodingKey::from_secret(b"published by mistake").unwrap());
    let (elliptic, for_encryption) = (Signer::elliptic("ec"), Signer::elliptic("enc"));
    let mut encrypting = for_encryption.jwk();
    encrypting["use"] = json!("enc");
    issuer.with(|state| state.keys.extend([shared_secret.jwk(), encrypting, elliptic.jwk()]));
    let server = Server::trusting(&issuer, &[]).await;
    let mut unnamed = elliptic.clone();
    unnamed.header.kid = None;
    for (signer, status) in [
        (elliptic, 200),
        (unnamed, 200),
        (Signer::new(Algorithm::PS256, "rsa", issuer.signer.key.clone()), 200),
        (shared_secret, 401),
        (for_encryption, 401),
        (Signer::elliptic("ec"), 401),
        (Signer::elliptic("rsa"), 401),
    ] {
        assert_eq!(server.ping_as(&issuer.token_by(&signer, json!({}))).await.status, status, "{:?}", signer.header);
    }
    let (reader, writer) = (issuer.token(json!({})), issuer.token(json!({"scope": "plumbline.write"})));
    let (signed, signature) = (writer.rsplit_once('.').unwrap().0, reader.rsplit_once('.').unwrap().1);
    let unsigned =
        format!("{}.{}.", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), signed.split_once('.').unwrap().1);
    for token in [&format!("{signed}.{signature}"), &unsigned, &format!("{signed}."), "ey.e.y", "opaque"] {
        assert_eq!(server.ping_as(token).await.status, 401, "{token}");
    }
}

#[tokio::test]
async fn a_new_key_works_at_once_and_unknown_keys_cause_no_flood() {
    let issuer = Issuer::start().await;
    let server = Server::trusting(&issuer, &[]).await;
    let crowd = async |signer: &Signer| {
        let token = issuer.token_by(signer, json!({}));
        let replies = futures::future::join_all((0..8).map(|_| server.ping_as(&token))).await;
        assert!(replies.iter().all(|reply| reply.status == replies[0].status));
        (replies[0].status.as_u16(), issuer.with(|state| state.key_fetches))
    };
    assert_eq!(crowd(&issuer.signer).await, (200, 1));
    let next = Signer::elliptic("next");
    issuer.with(|state| state.keys = vec![next.jwk()]);
    assert_eq!(crowd(&next).await, (200, 2));
    assert_eq!(crowd(&issuer.signer).await, (401, 2));
    assert_eq!(crowd(&Signer::elliptic("made up")).await, (401, 2));
}

#[tokio::test]
async fn a_key_that_is_replaced_under_its_old_id_works_at_once() {
    for id in [Some("only".to_owned()), None] {
        let [old, new] = [(); 2].map(|()| {
            let mut signer = Signer::elliptic("");
            signer.header.kid = id.clone();
            signer
        });
        let issuer = Issuer::start().await;
        let server = Server::trusting(&issuer, &[]).await;
        let ping = async |signer: &Signer| {
            let status = server.ping_as(&issuer.token_by(signer, json!({}))).await.status;
            (status.as_u16(), issuer.with(|state| state.key_fetches))
        };
        issuer.with(|state| state.keys = vec![old.jwk()]);
        assert_eq!(ping(&old).await, (200, 1));
        issuer.with(|state| state.keys = vec![new.jwk()]);
        assert_eq!([ping(&new).await, ping(&old).await], [(200, 2), (401, 2)]);
    }
}

#[tokio::test]
async fn an_issuer_that_is_down_is_not_a_bad_token() {
    let issuer = Issuer::start().await;
    let (warm, cold) = (Server::trusting(&issuer, &[]).await, Server::trusting(&issuer, &[]).await);
    let token = issuer.token(json!({}));
    assert_eq!(warm.ping_as(&token).await.status, 200);
    issuer.with(|state| state.is_down = true);

    let unchecked = cold.ping_as(&token).await;
    assert_eq!(unchecked.status, 503);
    assert!(unchecked.headers.contains_key("retry-after") && !unchecked.headers.contains_key("www-authenticate"));
    let bearer = format!("Bearer {token}");
    assert_eq!(
        cold.send("GET", &ResultId::random().link(), &[("authorization", &bearer)], String::new()).await.status,
        503
    );
    assert_eq!(cold.ping_as(TOKEN).await.status, 200);
    assert_eq!(cold.get(METADATA).await.status, 200);
    assert_eq!(warm.ping_as(&issuer.token_by(&Signer::elliptic("next"), json!({}))).await.status, 503);
    assert_eq!(warm.ping_as(&token).await.status, 200);
}

#[tokio::test]
async fn discovery_must_be_the_issuers_own() {
    type Change = fn(&mut State);
    let changes: [(Change, u16); 5] = [
        (|state| state.document_path = "/.well-known/oauth-authorization-server/realm", 200),
        (|state| state.document_path = "/nowhere", 503),
        (|state| state.document["issuer"] = json!("https://other.example"), 503),
        (|state| state.document["jwks_uri"] = Value::Null, 503),
        (|state| state.keys.clear(), 503),
    ];
    for (change, status) in changes {
        let issuer = Issuer::start().await;
        issuer.with(change);
        assert_eq!(Server::trusting(&issuer, &[]).await.ping_as(&issuer.token(json!({}))).await.status, status);
    }
}

#[tokio::test]
async fn a_page_takes_only_the_answer_to_its_own_sign_in() {
    let issuer = Issuer::start().await;
    let link = ResultId::random().link();
    assert_has(Server::trusting(&issuer, &[]).await.get(&link).await.body, "PLUMBLINE_OAUTH_CLIENT_ID");

    let server = Server::trusting(&issuer, &[("PLUMBLINE_OAUTH_CLIENT_ID", "pages")]).await;
    let started = server.get(&format!("{link}?sign_in=1")).await;
    let sent_to: url::Url = started.headers["location"].to_str().unwrap().parse().unwrap();
    let asked = |name: &str| sent_to.query_pairs().find(|pair| pair.0 == name).unwrap().1.into_owned();
    assert_eq!(asked("redirect_uri"), "https://plumbline.example/results/signed-in");
    let (cookie, attributes) = started.headers["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(attributes.ends_with("HttpOnly; SameSite=Lax; Secure"));

    let state = asked("state");
    for (query, cookie, status, why) in [
        (format!("code=c&state={state}"), "", 400, "link again"),
        ("code=c&state=another".to_owned(), cookie, 400, "link again"),
        (format!("code=c&state={state}"), &cookie.replace("/results/", "//other.example/"), 400, "link again"),
        (format!("error=access_denied&error_description=%3Cb%3Eno&state={state}"), cookie, 401, "&lt;b&gt;no"),
    ] {
        let path = format!("/results/signed-in?{query}");
        let reply = server.send("GET", &path, &[NO_TOKEN, ("cookie", cookie)], String::new()).await;
        assert_eq!((reply.status.as_u16(), reply.headers.get("set-cookie")), (status, None), "{query}");
        assert_has(reply.body, why);
    }
}

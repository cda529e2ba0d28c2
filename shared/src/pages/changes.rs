//! A change to nodes: what differs in their definitions, and what that did to their data.

use maud::{Markup, html};
use serde::Deserialize;

use super::{
    Place,
    fields::{Unshown, citation},
    parts::{self, Tone, heads, section, table, worst_first},
};
use crate::{text::counted, tools::registry::Fields};

fn broken_references(fields: &mut Unshown) -> Markup {
    #[derive(Deserialize)]
    struct Broken {
        node: String,
        refers_to: String,
    }
    let broken = fields.list::<Broken>("broken_references");
    html! {
        @if !broken.is_empty() {
            .panel.bad {
                strong { "Newly broken references" }
                ul { @for one in &broken { li { code { (one.node) } " refers to " code { (one.refers_to) } } } }
            }
        }
    }
}

pub fn definitions(place: &Place, fields: &mut Unshown) -> Markup {
    let (nodes, downstream) = (fields.list::<Unshown>("nodes"), fields.list::<String>("downstream"));
    html! {
        (broken_references(fields))
        @if !nodes.is_empty() { (section("Nodes", html! { @for node in nodes { (changed_node(place, node)) } })) }
        @if !downstream.is_empty() { (section("Downstream", html! { .card { (parts::names(&downstream)) } })) }
    }
}

fn changed_node(place: &Place, mut node: Unshown) -> Markup {
    html! {
        article.card {
            h3.subject {
                code { (node.text("node").unwrap_or_default()) }
                @if let Some(change) = node.text("change") { (parts::badge(Tone::Plain, &parts::words(&change))) }
                @if node.take("affects_data") == Some(true) { (parts::badge(Tone::Unsure, "Can change data")) }
                @if let Some(below) = node.take::<u64>("downstream_count") {
                    (parts::badge(Tone::Plain, &format!("{} downstream", counted(below, "node"))))
                }
            }
            @for edit in node.list("edits") { (edited(place, edit)) }
            (node.show(place))
        }
    }
}

fn edited(place: &Place, mut edit: Unshown) -> Markup {
    let sides = [("base", '-'), ("current", '+')].map(|(side, sign)| {
        edit.text(side).unwrap_or_default().lines().map(|line| format!("{sign} {line}\n")).collect::<String>()
    });
    let diff = edit.text("diff").unwrap_or_else(|| sides.concat());
    html! {
        p {
            b { (parts::words(&edit.text("what").unwrap_or_default())) }
            @if let Some(column) = edit.text("column") { " " code { (column) } }
            @if let Some(feeds) = edit.text("feeds") { span.muted { " feeds " (feeds) } }
        }
        @if !diff.is_empty() { (parts::diff(&diff)) }
        (edit.show(place))
    }
}

pub fn validation(place: &Place, fields: &mut Unshown) -> Markup {
    #[derive(Deserialize)]
    struct Node {
        node: String,
        verdict: String,
        finding: Option<String>,
        #[serde(default)]
        checks: Vec<Check>,
        #[serde(flatten)]
        rest: Fields,
    }
    #[derive(Deserialize)]
    struct Check {
        check: String,
        verdict: String,
        summary: String,
        cite: Option<String>,
    }
    let check = |check: &Check| {
        let link = check.cite.as_ref().and_then(|cite| citation(place, cite, "Open"));
        html! { tr { td.name { (check.check) } td { (parts::verdict(&check.verdict)) } td.wide { (check.summary) } td { (link.unwrap_or_default()) } } }
    };
    let card = |node: Node| {
        html! {
            article.card {
                h3.subject { code { (node.node) } (parts::verdict(&node.verdict)) }
                @if let Some(finding) = &node.finding { p { (finding) } }
                @if !node.checks.is_empty() { (table(heads(["Check", "Verdict", "Finding", ""]), node.checks.iter().map(check))) }
                (Unshown(node.rest).show(place))
            }
        }
    };
    html! {
        (broken_references(fields))
        @for (field, title) in [("nodes", "Nodes"), ("sources", "Their sources")] {
            @let nodes = worst_first(fields.list::<Node>(field), |node| &node.verdict);
            @if !nodes.is_empty() { (section(title, html! { @for node in nodes { (card(node)) } })) }
        }
    }
}

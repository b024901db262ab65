//! A task's `[run]` table.

use std::collections::BTreeMap;

use super::reader::{Field, Read};
use crate::trajectory::{Assurance, CONDITIONS_MAX, Condition, HOSTS_MAX, RunTerms, host_named};

const ASSURANCES: &[(&str, Assurance)] =
    &[("software", Assurance::Software), ("tpm", Assurance::Tpm), ("hardware", Assurance::Hardware)];
const METHODS: &[(&str, &str)] = &[
    ("get", "GET"),
    ("head", "HEAD"),
    ("post", "POST"),
    ("put", "PUT"),
    ("patch", "PATCH"),
    ("delete", "DELETE"),
];

pub(super) fn run_terms(root: &Field<'_>) -> Read<RunTerms> {
    let mut terms = RunTerms {
        attested: root.optional("run.attested", |level| level.choice(ASSURANCES))?,
        hosts: root.or_default("run.hosts", |list| list.each(|item| host(item, &item.text()?)))?,
        calls: Vec::new(),
    };
    for (host, call) in root.or_default::<Vec<_>>("run.calls", |list| list.each(condition))? {
        terms.hosts.insert(host);
        terms.calls.push(call);
    }
    let Some(table) = root.at("run") else { return Ok(terms) };
    if terms.hosts.len() > HOSTS_MAX || terms.calls.len() > CONDITIONS_MAX {
        let problem = format!("a task may name {HOSTS_MAX} hosts and {CONDITIONS_MAX} calls at most");
        return Err(table.refuse(problem, "Allow subdomains with \"*.example.com\", or divide the task"));
    }
    if let Some(attested) = root.at("run.attested") {
        if root.or_default("tests.hidden", Field::flag)? {
            let problem = "a provider cannot grade its own work with tests that are hidden from it";
            return Err(attested.refuse(problem, "Remove `attested`, or `tests.hidden`"));
        } else if super::attempts(root)? > 1 {
            let problem = "an attested job has one attempt, so that a forged result cannot be tried again";
            return Err(
                attested.refuse(problem, "Remove `pay.attempts`: the provider checks before it submits")
            );
        }
    }
    Ok(terms)
}

fn host(field: &Field<'_>, typed: &str) -> Read<String> {
    host_named(typed).map_err(|rule| field.refuse(format!("`{typed}` is not a usable host"), rule))
}

/// With the host that the call goes to.
fn condition(call: &Field<'_>) -> Read<(String, Condition)> {
    let example = "Add url = \"https://api.example.com/v1/releases\" to this call";
    let (host, url) = url(&call.at("url").ok_or_else(|| call.refuse("this call has no `url`", example))?)?;
    let texts = |key| call.or_default(key, |list| list.each(Field::scalar));
    let condition = Condition {
        method: call.optional("method", |method| method.choice(METHODS))?.unwrap_or("GET").into(),
        url,
        request_contains: texts("request_contains")?,
        request_json: call.or_default("request_json", pointed_values)?,
        status: call.optional("status", |status| status.number(100, 599))?.map(|status| status as u16),
        response_contains: texts("response_contains")?,
        response_json: call.or_default("response_json", pointed_values)?,
    };
    Ok((host, condition))
}

/// The host, and the URL as the gateway would record it.
fn url(field: &Field<'_>) -> Read<(String, String)> {
    let typed = field.text()?;
    let (start, star) = typed.strip_suffix('*').map_or((typed.as_str(), ""), |start| (start, "*"));
    let is_plain = |url: &url::Url| {
        matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
    };
    let parsed = url::Url::parse(start).ok().filter(|url| is_plain(url) && url.fragment().is_none());
    let url = parsed.filter(|_| !start.contains('*')).ok_or_else(|| {
        field.refuse(
            format!("`{typed}` is not a usable URL"),
            "Write it as \"https://api.example.com/v1/releases\", with no password or `#`. Only its end may be `*`",
        )
    })?;
    Ok((host(field, url.authority())?, format!("{url}{star}")))
}

fn pointed_values(table: &Field<'_>) -> Read<BTreeMap<String, String>> {
    let entry = |(key, value): (&str, Field<'_>)| {
        let pointer = if key.starts_with('/') { key.to_owned() } else { format!("/{key}") };
        Ok((pointer, value.scalar()?))
    };
    table.entries()?.into_iter().map(entry).collect()
}

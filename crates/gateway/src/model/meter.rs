//! Makes a call's step from its request and its reply alone, so that a reader can make it again.

use holdback_protocol::trajectory::{Api, Deed, Part, Parts, PriceTable, Usage};

use super::bound::Bound;
use super::report::Report;
use super::request::Request;
use crate::prices;

/// No answer came, or a proxy on the way gave up. The model may have worked all the same.
const LOST: [u16; 5] = [0, 502, 504, 520, 524];

pub(crate) fn metered_again(api: Api, status: u16, parts: &Parts, table: &PriceTable) -> Option<Deed> {
    let url = str::from_utf8(parts.get(&Part::Url)?).ok()?;
    Some(meter(&Request::screened(api, url, parts.get(&Part::Request)?).ok()?, status, parts, table))
}

pub(super) fn meter(request: &Request, status: u16, parts: &Parts, table: &PriceTable) -> Deed {
    let api = request.api;
    let report = Report::of(api, parts.get(&Part::Response).map_or(&[], Vec::as_slice));
    let rates = |listed| table.rates(listed).unwrap_or(&table.unknown);
    let asked = prices::listed(table, &request.model, &request.tiers);
    let may_have_worked = (200..300).contains(&status) || LOST.contains(&status);
    let estimated = may_have_worked && !report.is_whole(api, request.answers);
    let mut usage = report.usage(api);
    if estimated {
        let bound = Bound::new(request, rates(asked), prices::limits(table, &request.model)).usage();
        usage = bounded(
            usage,
            if report.failed_at_once() { Usage { output: 0, reasoning: 0, ..bound } } else { bound },
        );
    }

    // What the reply names can raise the price, and never lower it.
    // OpenAI answers `priority` to a request for `fast`.
    let is_asked_for =
        |tier: &str| request.tiers.iter().any(|it| it == tier || (it == "fast" && tier == "priority"));
    let tiers = report.tier.filter(|tier| !is_asked_for(tier)).map(str::to_owned).into_iter();
    let tiers: Vec<String> = tiers.chain(request.tiers.iter().cloned()).collect();
    let served = prices::listed(table, &request.model, &tiers);
    let named = report.model.and_then(|model| prices::listed(table, &model, &tiers));
    let dearer = |one, other| if rates(other).cost(&usage) > rates(one).cost(&usage) { other } else { one };
    let priced_as = dearer(dearer(asked, served), named.or(asked)).map(str::to_owned);
    Deed::Model { api, model: request.model.clone(), priced_as, status, usage, estimated }
}

/// A stream tells the size of its prompt before it is cut off. What it has said of its output is only a beginning.
fn bounded(seen: Usage, bound: Usage) -> Usage {
    let read = if seen.prompt() > 0 { seen } else { bound };
    let written = if seen.completion() > bound.completion() { seen } else { bound };
    Usage { output: written.output, reasoning: written.reasoning, ..read }
}

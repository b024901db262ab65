//! The ranking of providers, a buyer's pick from it, and one provider's record.

use axum::extract::Request;
use axum::response::{Redirect, Response};
use holdback_api::Search;
use holdback_api::browser::Pick;
use holdback_protocol::money::Amount;

use super::visit::Visit;

const RANKED: u8 = 20;

pub async fn ranking(visit: Visit) -> Response {
    let draw = async {
        let choice = visit.desk().open_choice(visit.caller()).await?;
        let typed = Search {
            query: visit.text("query").into(),
            category: visit.optional("category", |it| Some(it.into()))?,
            price_max: visit.optional("price", |it| Amount::parse(it).ok())?,
            ..Search::default()
        };
        let is_searching = !typed.query.is_empty() || typed.category.is_some() || typed.price_max.is_some();
        let choice = choice.filter(|_| !is_searching);
        let search = Search {
            limit: Some(RANKED),
            ..choice.as_ref().map_or(typed.clone(), |(_, it)| it.search.clone())
        };
        let ranking = visit.desk().search(search).await?;
        Ok(holdback_pages::ranking(&visit.frame, &typed, choice.as_ref(), &ranking))
    };
    visit.show(draw.await)
}

pub async fn pick(mut visit: Visit, request: Request) -> Response {
    let take = async {
        let buyer = visit.take_form(request).await?;
        let pick = Pick {
            provider: visit.required("provider")?,
            price: Amount::from_units(visit.required("units")?),
        };
        visit.desk().pick(buyer, visit.required("choice")?, pick).await?;
        Ok(Redirect::to("/#picked"))
    };
    let taken = take.await;
    visit.answer(taken)
}

pub async fn record(visit: Visit) -> Response {
    let draw = async {
        let (desk, address) = (visit.desk(), visit.required("address")?);
        let provider = desk.provider(visit.caller(), address).await?;
        Ok(holdback_pages::record(
            &visit.frame,
            &provider,
            &desk.reputation(address).await?,
            &desk.past_jobs(address).await?,
        ))
    };
    visit.show(draw.await)
}

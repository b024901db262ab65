//! Work that is bought again.

use std::sync::atomic::Ordering::SeqCst;

use holdback_api::Posting;
use holdback_api::tickets::TicketState;
use holdback_client::TicketOffer;
use holdback_jobs::confirm_ticket;
use holdback_protocol::escrow::Party;
use holdback_protocol::receipt::FaultCode;
use holdback_protocol::ticket::Source;

use crate::court::Court;
use crate::support::tickets::{collect, order};
use crate::support::{self, PRICE, attempt};

#[tokio::test]
async fn only_shared_work_that_passed_is_sold_again_and_only_until_it_is_overturned() {
    let court = Court::new().await;
    let (other, provider) = (&court.stranger, &court.provider);
    let task = support::pin(other).await;
    let mut jobs = Vec::new();
    for (shareable, work) in [(false, "pass, in private"), (true, "fail"), (true, "pass, for all")] {
        assert!(other.shared_results(task.id).await.unwrap().is_empty());
        let posting = support::hiring(&court.buyer, provider, &court.task, court.offer()).await;
        jobs.push(
            attempt(provider, &court.buyer.post(&Posting { shareable, ..posting }).await.unwrap(), work)
                .await
                .0,
        );
    }
    let shared = other.shared_results(task.id).await.unwrap().remove(0);
    assert_eq!(
        (shared.origin, shared.is_exact, shared.royalty.units()),
        (jobs[2].id, true, PRICE.units().div_ceil(10))
    );

    let (offer, before) =
        (TicketOffer::for_shared(&shared, Source::Wallet), court.balance(provider.address()).await);
    let bought = collect(other, &order(other, &task, &offer, 1).await).await.remove(0);
    assert_eq!((bought.ticket.state, bought.work.unwrap()), (TicketState::Paid, b"pass, for all".to_vec()));
    assert_eq!(
        (court.balance(provider.address()).await - before, court.stage.grader.gradings.load(SeqCst)),
        (119_755, 3)
    );
    let verified = other.ticket_receipt(bought.ticket.id).await.unwrap().1;
    assert_eq!(verified.receipt.ticket.origin, jobs[2].id);
    assert_eq!(provider.ticket_receipt(bought.ticket.id).await.unwrap_err().code(), "not_found");

    let private = holdback_api::tickets::SharedResult { origin: jobs[0].id, ..shared.clone() };
    let cheaper = holdback_api::tickets::SharedResult { royalty: support::tickets::CENT, ..shared };
    for (result, code) in [(private, "not_shared"), (cheaper, "terms_invalid")] {
        let ticket = other.ticket(&task, &TicketOffer::for_shared(&result, Source::Wallet)).await.unwrap();
        assert_eq!(other.order(&[ticket]).await.unwrap_err().code(), code);
    }

    other.challenge(&jobs[2].terms, Default::default()).await.unwrap();
    assert!(other.shared_results(task.id).await.unwrap().is_empty());
    court.rule(&jobs[2], false, Party::Provider).await;
    assert_eq!(
        other.order(&[other.ticket(&task, &offer).await.unwrap()]).await.unwrap_err().code(),
        "not_shared"
    );
    assert!(other.ticket_receipt(bought.ticket.id).await.unwrap_err().to_string().contains("overturned"));
    assert_eq!(confirm_ticket(&court.direct, &verified).await.unwrap()[0].code, FaultCode::Overturned);
}

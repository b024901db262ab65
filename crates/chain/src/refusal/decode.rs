//! Reads the data with which one of the contracts, or their token, reverted.

use alloy::primitives::{Bytes, U256};
use alloy::sol_types::{Revert, SolError, SolInterface};
use holdback_protocol::escrow::{Stage, State};
use holdback_protocol::money::Amount;

use super::Refusal;
use crate::bindings::anchors::AnchorsErrors;
use crate::bindings::arbiters::ArbitersErrors;
use crate::bindings::court::CourtErrors;
use crate::bindings::escrow::EscrowErrors;
use crate::bindings::prepaid::PrepaidErrors;
use crate::bindings::reserve::ReserveErrors;
use crate::bindings::tickets::TicketsErrors;
use crate::bindings::token::TestTokenErrors;
use crate::bindings::tribunal::TribunalErrors;
use crate::bindings::vault::VaultErrors;
use crate::tribunal::Step;

impl Refusal {
    /// An error that several contracts share is read as the first one's.
    pub(crate) fn decode(data: Bytes) -> Self {
        read(&data, Self::of_escrow)
            .or_else(|| read(&data, Self::of_prepaid))
            .or_else(|| read(&data, Self::of_vault))
            .or_else(|| read(&data, Self::of_court))
            .or_else(|| read(&data, Self::of_arbiters))
            .or_else(|| read(&data, Self::of_reserve))
            .or_else(|| read(&data, Self::of_tickets))
            .or_else(|| read(&data, Self::of_tribunal))
            .or_else(|| read(&data, |AnchorsErrors::LogMustGrow(e)| Some(Self::LogMustGrow(e.size))))
            .or_else(|| token_reason(&data).map(Self::Token))
            .unwrap_or(Self::Unknown(data))
    }

    fn of_escrow(error: EscrowErrors) -> Option<Self> {
        use EscrowErrors as E;
        Some(match error {
            E::InvalidTerms(e) => Self::InvalidTerms { field: text(&e.field) },
            E::NotTheCourt(e) => Self::NotTheCourt(e.caller),
            E::InvalidPayee(e) => Self::InvalidPayee(e.payee),
            E::InvalidToken(e) => Self::InvalidToken(e.token),
            E::DepositMismatch(e) => Self::DepositMismatch { expected: e.expected, received: e.received },
            E::DepositShort(e) => Self::DepositShort { needed: units(e.needed), received: units(e.received) },
            E::WrongState(e) => Self::WrongState { job_id: e.jobId, state: State::from_code(e.state)? },
            E::WrongProvider(e) => Self::WrongProvider { expected: e.expected, given: e.given },
            E::WrongRound(e) => Self::WrongRound { expected: e.expected, given: e.given },
            E::WrongAttempt(e) => Self::WrongAttempt { expected: e.expected, given: e.given },
            E::NotSignedBy(e) => Self::NotSignedBy(e.signer),
            E::DeadlinePassed(e) => Self::DeadlinePassed(e.deadline),
            E::AcceptanceExpired(e) => Self::AcceptanceExpired(e.expiry),
            E::SubmittedTooLate(e) => Self::SubmittedTooLate { submitted_at: e.submittedAt, due: e.due },
            E::VerdictTooLate(e) => Self::VerdictTooLate(e.gradingEnd),
            E::AwaitsVerdict(e) => Self::AwaitsVerdict(e.jobId),
            E::TooEarly(e) => Self::TooEarly(e.until),
            E::NotEnoughGas(e) => Self::NotEnoughGas(e.needed),
            E::NothingOwed(e) => Self::NothingOwed(e.account),
            E::SafeERC20FailedOperation(_) => Self::Token("it gave no reason".into()),
            E::CollectFirst(_) => Self::CollectFirst,
            E::FundingPaused(_) => Self::FundingPaused,
            E::DepositTooLarge(e) => {
                Self::DepositTooLarge { deposit: units(e.deposit), most: units(e.depositMax) }
            }
            E::OwnableUnauthorizedAccount(e) => Self::NotAdmin(e.account),
            _ => return None,
        })
    }

    fn of_prepaid(error: PrepaidErrors) -> Option<Self> {
        use PrepaidErrors as E;
        let exceeded = |period, cap, spent, deposit| Self::CapExceeded {
            period,
            cap: units(cap),
            spent: units(spent),
            deposit: units(deposit),
        };
        Some(match error {
            E::WrongBuyer(e) => Self::WrongBuyer(e.purse),
            E::NotDelegate(e) => Self::NotDelegate { owner: e.owner, delegate: e.delegate },
            E::DailyCapExceeded(e) => exceeded("day", e.cap, e.spent, e.deposit),
            E::MonthlyCapExceeded(e) => exceeded("month", e.cap, e.spent, e.deposit),
            E::InvalidDelegate(e) => Self::InvalidDelegate(e.delegate),
            E::StaleNonce(e) => Self::StaleNonce(e.last),
            E::MessageExpired(e) => Self::MessageExpired(e.expiry),
            E::NothingPrepaid(e) => Self::NothingPrepaid(e.owner),
            _ => return None,
        })
    }

    fn of_tickets(error: TicketsErrors) -> Option<Self> {
        use TicketsErrors as E;
        Some(match error {
            E::InvalidChannel(e) => Self::InvalidChannel { field: text(&e.field) },
            E::ChannelExists(e) => Self::ChannelExists(e.channelId),
            E::ChannelNotOpen(e) => Self::ChannelNotOpen(e.channelId),
            E::CloseNotRequested(e) => Self::CloseNotRequested(e.channelId),
            E::StaleBill(_) => Self::StaleBill,
            E::BillNotCovered(e) => Self::BillNotCovered { total: units(e.total), covered: units(e.covered) },
            _ => return None,
        })
    }

    fn of_tribunal(error: TribunalErrors) -> Option<Self> {
        use TribunalErrors as E;
        Some(match error {
            E::WrongStep(e) => Self::WrongStep(Step::from_code(e.step)?),
            E::NoPanel(_) => Self::NoPanel,
            E::NotSeated(e) => Self::NotSeated(e.judge),
            E::CannotAppeal(e) => Self::CannotAppeal(e.caller),
            E::InvalidJudge(e) => Self::InvalidJudge { field: text(&e.field) },
            _ => return None,
        })
    }

    fn of_vault(error: VaultErrors) -> Option<Self> {
        use VaultErrors as E;
        Some(match error {
            E::NotAllowed(e) => Self::NotAllowed(e.caller),
            E::WrongRules(e) => Self::WrongRules(e.inForce),
            E::NoRules(_) => Self::NoRules,
            E::InvalidStake(e) => Self::InvalidStake { field: text(&e.field) },
            E::NotEnrolled(e) => Self::NotEnrolled { owner: e.owner, provider: e.provider },
            E::NotEnoughStake(e) => Self::NotEnoughStake { needed: units(e.needed), free: units(e.free) },
            E::AllowanceUsed(e) => Self::AllowanceUsed(e.allowance),
            E::PledgeInUse(e) => Self::PledgeInUse { field: text(&e.field) },
            E::NothingToLeave(_) => Self::NothingToLeave,
            E::NothingToRelease(_) => Self::NothingToRelease,
            _ => return None,
        })
    }

    fn of_court(error: CourtErrors) -> Option<Self> {
        use CourtErrors as E;
        Some(match error {
            E::WrongCourt(e) => Self::WrongCourt(e.named),
            E::WrongStage(e) => Self::WrongStage { job_id: e.jobId, stage: Stage::from_code(e.stage) },
            E::NotChallengeable(e) => Self::NotChallengeable(e.jobId),
            E::InvalidBond(e) => Self::InvalidBond { field: text(&e.field) },
            E::AlreadyBonded(e) => Self::AlreadyBonded(e.jobId),
            E::NoBond(e) => Self::NoBond(e.jobId),
            E::RulingTooLate(e) => Self::RulingTooLate(e.until),
            E::ContradictoryRuling(_) => Self::ContradictoryRuling,
            E::TooManySignatures(e) => Self::TooManySignatures(e.members.saturating_to()),
            E::TooFewSignatures(e) => {
                Self::TooFewSignatures { needed: e.needed.saturating_to(), given: e.given.saturating_to() }
            }
            _ => return None,
        })
    }

    fn of_arbiters(error: ArbitersErrors) -> Option<Self> {
        use ArbitersErrors as E;
        Some(match error {
            E::InvalidPanel(e) => Self::InvalidPanel { field: text(&e.field) },
            E::AlreadyRegistered(e) => Self::AlreadyRegistered(e.arbiter),
            E::UnknownArbiter(e) => Self::UnknownArbiter(e.arbiter),
        })
    }

    fn of_reserve(error: ReserveErrors) -> Option<Self> {
        use ReserveErrors as E;
        Some(match error {
            E::AlreadyRepaid(e) => Self::AlreadyRepaid(e.jobId),
            E::DailyCapExceeded(e) => Self::GrantTooLarge(units(e.left)),
            E::NothingToClaim(e) => Self::NothingToClaim(e.account),
            _ => return None,
        })
    }
}

fn read<E: SolInterface>(data: &[u8], explain: fn(E) -> Option<Refusal>) -> Option<Refusal> {
    E::abi_decode(data).ok().and_then(explain)
}

fn text(reason: &str) -> String {
    reason.escape_debug().to_string()
}

fn units(count: U256) -> Amount {
    Amount::from_units(count.saturating_to())
}

/// USDC gives its reasons as strings, the test token as typed errors. The escrow uses no strings.
fn token_reason(data: &[u8]) -> Option<String> {
    use TestTokenErrors as E;
    if let Ok(revert) = Revert::abi_decode(data) {
        return Some(text(&revert.reason));
    }
    Some(match TestTokenErrors::abi_decode(data).ok()? {
        E::InsufficientBalance(e) => {
            format!("{} holds {} units and needs {}", e.account, e.balance, e.needed)
        }
        E::TokenPaused(_) => "it is paused".into(),
        E::AccountBlocked(e) => format!("{} is on its blocklist", e.account),
        E::AuthorizationExpired(_) => "the authorization has expired".into(),
        E::AuthorizationSpent(_) => "the authorization was already used or cancelled".into(),
        E::AuthorizationNotSigned(_) => "the payer did not sign this payment for these terms".into(),
        E::NotIssuer(_) => "only its deployer may mint, block or pause".into(),
        _ => return None,
    })
}

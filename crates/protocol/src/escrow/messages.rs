//! The EIP-712 messages that parties sign. Times are in seconds; JSON has snake_case keys.

use alloy_sol_types::sol;
use serde::{Deserialize, Serialize};

sol! {
    /// What buyer and provider agree to. Its hash is the job's id.
    #[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Terms {
        /// SHA-256 of the pinned task.
        bytes32 work;
        /// Tells apart jobs that are otherwise the same.
        bytes32 salt;
        address buyer;
        /// Zero makes the job open to any provider.
        address provider;
        /// Where a named provider is paid. Zero leaves it to the acceptance.
        address payee;
        address verifier;
        #[serde(with = "units")]
        uint128 price;
        /// Paid on top of the price for each verdict.
        #[serde(rename = "verifier_fee", with = "units")]
        uint128 verifierFee;
        /// Verdicts that the deposit pays for, over all providers.
        uint8 attempts;
        /// The last second at which work may be submitted.
        uint64 deadline;
        /// How long after accepting a provider may submit. Zero means until the deadline.
        #[serde(rename = "work_time")]
        uint32 workTime;
        /// How long after the work is due a verdict may still arrive.
        #[serde(rename = "grading_time")]
        uint32 gradingTime;
        /// How long after the deciding verdict it can be challenged. Zero settles in one step.
        uint32 window;
        /// The address of the `Panel` that rules on challenges. Zero means that there are none.
        address arbiter;
        /// The vault's rules at the time of funding, if there is an arbiter.
        address disputes;
        /// What accepting locks of the payee's stake. If it covers the price, a pass is paid at once.
        #[serde(with = "units")]
        uint128 stake;
    }

    /// Signed by the provider, to take a job.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Acceptance {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        address provider;
        /// Never zero, and the terms' payee if they name one.
        address payee;
        /// How often the job has been reopened: 0 for its first provider.
        uint32 round;
        /// The last second at which this acceptance may be used.
        uint64 expiry;
    }

    /// Signed by the provider, to spend an attempt. It goes to the verifier and into receipts, not on the chain.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Submission {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        address provider;
        /// As in the acceptance, so that this one signature shows a receipt's reader who was to be paid.
        address payee;
        uint32 round;
        uint8 attempt;
        /// SHA-256 of what is submitted, before it is sealed.
        bytes32 content;
    }

    /// Signed by the verifier for each submission that it takes. It is the provider's proof of having delivered in time.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Acknowledgement {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        address provider;
        uint32 round;
        uint8 attempt;
        /// The `content` of the provider's submission.
        bytes32 content;
        #[serde(rename = "submitted_at")]
        uint64 submittedAt;
    }

    /// Signed by the verifier, to decide one attempt.
    #[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Verdict {
        #[serde(rename = "job_id")]
        bytes32 jobId;
        address provider;
        uint32 round;
        /// Counts from 1, over all rounds.
        uint8 attempt;
        bool passed;
        /// The `content` of the provider's submission.
        bytes32 submission;
        #[serde(rename = "submitted_at")]
        uint64 submittedAt;
        /// SHA-256 of the evidence.
        bytes32 evidence;
        /// On a pass, the key to the work, encrypted to the buyer. Empty when the work is not sealed.
        #[serde(rename = "wrapped_key")]
        bytes wrappedKey;
    }

    /// Signed by the buyer, to end a job that nobody holds.
    #[derive(Debug, PartialEq, Eq)]
    struct Cancellation {
        bytes32 jobId;
        uint32 round;
    }

    /// Signed by the provider, to give a job up.
    #[derive(Debug, PartialEq, Eq)]
    struct Abandonment {
        bytes32 jobId;
        uint32 round;
    }

    /// Signed by the buyer, to pay without a verdict.
    #[derive(Debug, PartialEq, Eq)]
    struct Approval {
        bytes32 jobId;
        address provider;
        uint32 round;
    }

    /// EIP-3009's payment, signed by the buyer in the token's domain.
    #[derive(Debug, PartialEq, Eq)]
    struct ReceiveWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }
}

/// Writes a count of the token's smallest unit as an `Amount` is written.
pub(crate) mod units {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::money::Amount;

    pub fn serialize<S: Serializer>(units: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        Amount::from_units(*units).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        Amount::deserialize(deserializer).map(|amount| amount.units())
    }
}

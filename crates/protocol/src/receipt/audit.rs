//! Holds a receipt's parts against each other: terms, issuer and acceptance, and each party's signature.

use std::fmt::Display;

use alloy_primitives::{Address, B256};
use alloy_sol_types::SolStruct;

use super::statement::Statement;
use super::{
    Accepted, AccountSignature, Consent, Fault, FaultCode, Inclusion, IssuerKey, Receipt, Refusal, Role,
    SentMessage, Signature, Verified, is_by_key, require_few_patterns,
};
use crate::digest::Digest;
use crate::escrow::{Ruling, Separator, Spending};
use crate::times::rfc3339;

pub(super) fn audit(statement: Statement, signer: IssuerKey) -> Result<Verified, Refusal> {
    let receipt = &statement.predicate;
    require_few_patterns(&receipt.spec)?;
    let mut audit = Audit::new(receipt);
    let work = receipt.spec.digest();
    // With another job id every signature is wrong too, and listing them all would bury the cause.
    audit.job_id()?;
    audit.terms(work);
    audit.issuer(signer);
    if let Some(accepted) = &receipt.acceptance {
        audit.acceptance(accepted);
    }
    let verdict = receipt.attempt.as_ref().and_then(|attempt| audit.attempt(attempt, work));
    audit.settlement();
    if !statement.names_its_subjects() {
        audit.fault(FaultCode::Binding, "The statement's subjects are not the receipt's work and submission");
    }

    let Audit { faults, account_signatures, sent_messages, .. } = audit;
    if faults.is_empty() {
        Ok(Verified { receipt: statement.predicate, verdict, account_signatures, sent_messages })
    } else {
        Err(Refusal::Failed(faults))
    }
}

pub(super) struct Audit<'a> {
    pub(super) receipt: &'a Receipt,
    separator: Separator,
    faults: Vec<Fault>,
    account_signatures: Vec<AccountSignature>,
    sent_messages: Vec<SentMessage>,
}

impl<'a> Audit<'a> {
    fn new(receipt: &'a Receipt) -> Self {
        Self {
            receipt,
            separator: Separator::of(&receipt.deployment),
            faults: Vec::new(),
            account_signatures: Vec::new(),
            sent_messages: Vec::new(),
        }
    }

    fn job_id(&self) -> Result<(), Fault> {
        let Receipt { deployment, terms, job_id, .. } = self.receipt;
        if self.separator.hash(terms) == *job_id {
            return Ok(());
        }
        let message = format!(
            "These are not the terms of job {job_id}: an amount, a party, a time, the chain ({}), the token ({}) \
             or the escrow ({}) was changed",
            deployment.chain_id, deployment.token, deployment.escrow
        );
        Err(Fault::new(FaultCode::Terms, message))
    }

    fn terms(&mut self, work: Digest) {
        let Receipt { deployment, terms, consent, .. } = self.receipt;
        if let Err(error) = terms.validate() {
            self.fault(FaultCode::Terms, format!("No escrow would hold these terms: {error}"));
        }
        self.same("The digest of the pinned task", work, "the terms name", Digest(terms.work.0));
        let signature = match *consent {
            Consent::Payment(ref signature) => signature,
            Consent::Deposit { .. } if consent.provable(deployment, terms) == *consent => return,
            Consent::Deposit { .. } => {
                let message = "The payer did not sign this deposit over to the job's deposit address";
                return self.fault(FaultCode::Signature, message);
            }
            Consent::Delegate { owner, delegate, ref signature } => {
                return self.spending(owner, delegate, signature);
            }
        };
        let subject = "the payment of this amount, in this token, on this chain, for these terms";
        self.signed_hash(
            Role::Buyer,
            subject,
            deployment.funding_of(terms, self.receipt.job_id).eip712_signing_hash(&deployment.token_domain()),
            signature,
            self.first_inclusion().block,
        );
    }

    /// That the owner had granted the delegate anything is known only to the chain.
    fn spending(&mut self, owner: Address, delegate: Address, by: &Signature) {
        let Receipt { deployment, terms, job_id, .. } = self.receipt;
        self.same("The owner's purse", deployment.prepaid_buyer(owner), "the terms' buyer is", terms.buyer);
        let subject = "the spending of a prepaid balance on these terms";
        let spending = Spending { jobId: *job_id };
        if delegate == owner {
            self.logged(Role::Buyer, subject, &spending, by, self.first_inclusion());
        } else if !is_by_key(delegate, self.separator.hash(&spending), by.bytes()) {
            self.fault(FaultCode::Signature, format!("The delegate {delegate} did not sign {subject}"));
        }
    }

    fn issuer(&mut self, signer: IssuerKey) {
        let issuer = &self.receipt.issuer;
        self.same("The envelope's key", signer, "the receipt names", issuer.key);
        let subject = "the endorsement of the key that issued this receipt";
        match &issuer.endorsement {
            Some(signature) => self.signed(Role::Verifier, subject, &issuer.key.endorsement(), signature),
            None if self.receipt.is_issuer_in_evidence() => {}
            None => self.unsigned(Role::Verifier, subject),
        }
    }

    fn acceptance(&mut self, accepted: &Accepted) {
        let (terms, acceptance) = (&self.receipt.terms, &accepted.message);
        self.same("The acceptance's job", acceptance.jobId, "the receipt is for", self.receipt.job_id);
        if !terms.is_open() {
            self.same("The provider", acceptance.provider, "the terms name", terms.provider);
            self.same("The round", acceptance.round, "a named provider's job has only round", 0);
        }
        if !terms.payee.is_zero() {
            self.same("The payee", acceptance.payee, "the terms name", terms.payee);
        }
        let time = accepted.included.time;
        if time > acceptance.expiry || time >= terms.deadline {
            let message =
                format!("The job was accepted at {}, past the deadline or the offer's expiry", rfc3339(time));
            self.fault(FaultCode::Timing, message);
        }
        let subject = "the acceptance with this payee";
        match (&accepted.signature, &self.receipt.attempt) {
            (Some(signature), _) => {
                self.logged(Role::Provider, subject, acceptance, signature, accepted.included);
            }
            (None, Some(_)) => {}
            (None, None) => self.unsigned(Role::Provider, subject),
        }
    }

    pub(super) fn fault(&mut self, code: FaultCode, message: impl Into<String>) {
        self.faults.push(Fault::new(code, message));
    }

    pub(super) fn same<T: PartialEq + Display>(&mut self, what: &str, found: T, source: &str, expected: T) {
        if found != expected {
            self.fault(FaultCode::Binding, format!("{what} is {found}, but {source} {expected}"));
        }
    }

    pub(super) fn signed(
        &mut self,
        role: Role,
        subject: &'static str,
        message: &impl SolStruct,
        by: &Signature,
    ) {
        self.signed_hash(
            role,
            subject,
            self.separator.hash(message),
            by,
            self.receipt.settlement.included.block,
        );
    }

    /// As [`Self::signed`], for a message that the escrow took, and so logged, in `included`.
    pub(super) fn logged(
        &mut self,
        role: Role,
        subject: &'static str,
        message: &impl SolStruct,
        by: &Signature,
        included: Inclusion,
    ) {
        if *by == Signature::Sent {
            self.sent_messages.push(SentMessage { role, account: self.address_of(role), subject });
        } else {
            self.signed_hash(role, subject, self.separator.hash(message), by, included.block);
        }
    }

    fn signed_hash(&mut self, role: Role, subject: &'static str, hash: B256, by: &Signature, block: u64) {
        let agents = if role == Role::Buyer { self.receipt.consent.agents() } else { Vec::new() };
        if !agents.iter().any(|agent| is_by_key(*agent, hash, by.bytes())) {
            self.signed_by((role, self.address_of(role)), subject, hash, by, block);
        }
    }

    pub(super) fn signed_by_member(&mut self, member: Address, ruling: &Ruling, by: &Signature) {
        let block = self.receipt.settlement.included.block;
        self.signed_by((Role::Arbiter, member), "the ruling", self.separator.hash(ruling), by, block);
    }

    fn signed_by(
        &mut self,
        (role, account): (Role, Address),
        subject: &'static str,
        hash: B256,
        by: &Signature,
        block: u64,
    ) {
        match by {
            Signature::Key(bytes) if is_by_key(account, hash, bytes) => {}
            Signature::Key(_) => self.unsigned_by(role, account, subject),
            // No log vouches for this message, but a smart account may accept a signature of no bytes.
            Signature::SmartAccount(_) | Signature::Sent => {
                let signature = by.bytes().clone();
                self.account_signatures.push(AccountSignature {
                    role,
                    account,
                    subject,
                    hash,
                    signature,
                    block,
                });
            }
        }
    }

    fn unsigned(&mut self, role: Role, subject: &str) {
        self.unsigned_by(role, self.address_of(role), subject);
    }

    fn unsigned_by(&mut self, role: Role, account: Address, subject: &str) {
        self.fault(FaultCode::Signature, format!("The {role} {account} did not sign {subject}"));
    }

    fn address_of(&self, role: Role) -> Address {
        let Receipt { terms, acceptance, .. } = self.receipt;
        match role {
            Role::Buyer => self.receipt.consent.principal(terms),
            Role::Verifier => terms.verifier,
            Role::Arbiter => terms.arbiter,
            Role::Provider => acceptance.as_ref().map_or(terms.provider, |held| held.message.provider),
        }
    }

    fn first_inclusion(&self) -> Inclusion {
        self.receipt.acceptance.as_ref().map_or(self.receipt.settlement.included, |held| held.included)
    }
}

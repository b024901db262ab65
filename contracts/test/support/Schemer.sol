// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Job, State, Terms} from "../../src/interfaces/IEscrow.sol";
import {Town} from "./Town.sol";
import {VM} from "./Vm.sol";

/// A town in which one person holds two players' keys and the umpire's. It is buyer, provider and challenger of its own
/// jobs, and often their verifier and arbiter too. The other players keep to the first panel, and to each other.
contract Schemer is Town {
    uint256 private constant HONEST = 3;

    uint256 private immutable AT_FIRST;

    constructor() {
        AT_FIRST = worth();
        for (uint256 i = HONEST; i < players.length; i++) {
            attempt(address(vault), staking(players[i], panels[1], 20 * PRICE));
        }
    }

    function checkLaws() public view override {
        // With its costs counted in, one job's loss cannot hide another's gain.
        uint256 sum = worth();
        for (uint256 i = 0; i < entries.length; i++) {
            if (isSchemers(entries[i].terms.buyer)) sum += costOf(entries[i]);
        }
        VM.assertLe(sum, AT_FIRST, "the schemer's worth");
    }

    function cast(Terms memory terms) internal override {
        terms.arbiter = arbiter;
        if (roll(4) == 0) {
            (terms.buyer, terms.provider, terms.verifier) = (honest(), honest(), honest());
            return;
        }
        (terms.buyer, terms.provider, terms.verifier) = (mask(), mask(), mask());
        // A verifier that the first panel finds at fault does owe a reward, so that pair is left out.
        uint256 scheme = roll(5);
        if (scheme > 0) terms.arbiter = panels[1];
        if (scheme > 2) terms.verifier = honest();
    }

    function outsiderTo(Terms memory terms) internal override returns (address) {
        return isSchemers(terms.buyer) ? mask() : honest();
    }

    function trusts(address owner, address other) internal view override returns (bool) {
        return isSchemers(owner) || !isSchemers(other);
    }

    /// All but what is in jobs and bonds, which the end of a sequence brings back.
    function worth() private view returns (uint256 sum) {
        address[3] memory own = [players[HONEST], players[HONEST + 1], umpire];
        for (uint256 i = 0; i < own.length; i++) {
            sum += token.balanceOf(own[i]) + creditsOf(own[i]) + reserve.awarded(own[i])
            + escrow.fees(own[i]).verifier;
            sum += vault.pot(own[i], panels[0]).balance + vault.pot(own[i], panels[1]).balance;
        }
    }

    /// What the job has sent to others for good. The reserve's share of the price is not, since it can be repaid.
    function costOf(Entry storage entry) private view returns (uint256 sum) {
        (Terms memory terms, Job memory job) = (entry.terms, escrow.job(entry.id));
        sum = caseOf(entry).awards.toReserve;
        if (!isSchemers(terms.verifier)) sum += terms.verifierFee * job.attemptsUsed;
        if (job.state != State.Paid) return sum;
        if (!isSchemers(escrow.payee(terms))) return sum + terms.price - terms.price / 500;
        return sum + terms.price / 40 + terms.price * 3 / 1000;
    }

    function isSchemers(address account) private view returns (bool) {
        return account == players[HONEST] || account == players[HONEST + 1] || account == panels[1];
    }

    function honest() private returns (address) {
        return players[roll(HONEST)];
    }

    function mask() private returns (address) {
        return players[HONEST + roll(2)];
    }
}

// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IArbiters, Panel} from "../../src/interfaces/IArbiters.sol";
import {Bond, Challenge, Hold, ICourt, Party, Ruling} from "../../src/interfaces/ICourt.sol";
import {Terms} from "../../src/interfaces/IEscrow.sol";
import {IReserve} from "../../src/interfaces/IReserve.sol";
import {Enrolment, IVault, Pledging, Staking, Unstaking} from "../../src/interfaces/IVault.sol";
import {Parties} from "./Parties.sol";
import {VM} from "./Vm.sol";

/// All the contracts, connected, and a panel of which two in three must sign. The functions that return bytes make a
/// signed call for anyone to send.
abstract contract Disputants is Parties {
    uint128 internal constant BOND_MIN = 100_000;
    uint256 internal constant DAILY_CAP = 50_000_000;
    uint32 internal constant WINDOW = 3 days;
    uint32 internal constant RULING_TIME = 2 days;
    bytes32 internal constant GROUNDS = keccak256("grounds");

    IVault internal vault;
    ICourt internal court;
    IArbiters internal arbiters;
    IReserve internal reserve;
    address internal arbiter;
    /// In rising order.
    address[] internal members;
    uint256 private jobsMade;

    function deployForDisputes() internal {
        reserve = IReserve(shipped("Reserve", abi.encode(token, DAILY_CAP)));
        useNewEscrow(address(reserve));
        vault = IVault(VM.computeCreateAddress(address(escrow), 2));
        arbiters = IArbiters(shipped("Arbiters", ""));
        court = newCourt();
        vault.found(address(court));
        reserve.serve(address(vault));
        members = [party(12), party(14), party(11)];
        for (uint256 i = 0; i < 3; i++) {
            uint256 left = i % 2;
            if (members[left] > members[left + 1]) {
                (members[left], members[left + 1]) = (members[left + 1], members[left]);
            }
        }
        arbiter = arbiters.register(panelOf(members, 2));
    }

    function newCourt() internal returns (ICourt) {
        return ICourt(shipped("Court", abi.encode(escrow, arbiters)));
    }

    function panelOf(address[] memory seated, uint8 threshold) internal pure returns (Panel memory panel) {
        (panel.members, panel.sealingKeys) = (seated, new bytes32[](seated.length));
        (panel.threshold, panel.rulingTime, panel.bondMin) = (threshold, RULING_TIME, BOND_MIN);
    }

    function panelOf(address member) internal pure returns (Panel memory) {
        address[] memory seated = new address[](1);
        seated[0] = member;
        return panelOf(seated, 1);
    }

    /// A new job for the named provider, under the panel.
    function disputableTerms(uint128 stake) internal returns (Terms memory terms) {
        terms = namedTerms();
        terms.salt = keccak256(abi.encode(++jobsMade));
        (terms.window, terms.arbiter, terms.disputes, terms.stake) = (WINDOW, arbiter, vault.rules(), stake);
    }

    function staking(address owner, address under, uint128 amount) internal view returns (bytes memory) {
        return staking(
            Staking({owner: owner, arbiter: under, amount: amount, nonce: nextNonce(owner), expiry: time()})
        );
    }

    function staking(Staking memory message) internal view returns (bytes memory) {
        bytes32 kind =
            keccak256("Staking(address owner,address arbiter,uint128 amount,uint64 nonce,uint64 expiry)");
        bytes memory payment =
            pay(message.owner, address(vault), message.amount, message.expiry, abi.encode(kind, message));
        return abi.encodeCall(IVault.stake, (message, payment));
    }

    function unstaking(address owner, address under, uint128 amount) internal view returns (bytes memory) {
        Unstaking memory message = Unstaking({
            owner: owner, arbiter: under, amount: amount, nonce: nextNonce(owner), expiry: time()
        });
        bytes32 kind =
            keccak256("Unstaking(address owner,address arbiter,uint128 amount,uint64 nonce,uint64 expiry)");
        return abi.encodeCall(IVault.unstake, (message, agree(owner, abi.encode(kind, message))));
    }

    function pledging(address owner, address under, uint128 floor, uint8 allowance, uint32 notice)
        internal
        view
        returns (bytes memory)
    {
        Pledging memory message;
        (message.owner, message.arbiter, message.nonce, message.expiry) =
        (owner, under, nextNonce(owner), time());
        (message.floor, message.allowance, message.notice) = (floor, allowance, notice);
        bytes32 kind = keccak256(
            "Pledging(address owner,address arbiter,uint128 floor,uint8 allowance,uint32 notice,uint64 nonce,"
            "uint64 expiry)"
        );
        return abi.encodeCall(IVault.pledge, (message, agree(owner, abi.encode(kind, message))));
    }

    function enrolling(address owner, address key, bool enrolled) internal view returns (bytes memory) {
        Enrolment memory message = Enrolment({
            owner: owner, provider: key, enrolled: enrolled, nonce: nextNonce(owner), expiry: time()
        });
        bytes32 kind =
            keccak256("Enrolment(address owner,address provider,bool enrolled,uint64 nonce,uint64 expiry)");
        return abi.encodeCall(IVault.enrol, (message, agree(owner, abi.encode(kind, message))));
    }

    function bonding(Terms memory terms, address from, uint128 amount) internal view returns (bytes memory) {
        Bond memory message = Bond({from: from, amount: amount, expiry: time()});
        bytes32 kind = keccak256("Bond(bytes32 jobId,address from,uint128 amount,uint64 expiry)");
        bytes memory signed = abi.encode(kind, idOf(terms), message);
        return
            abi.encodeCall(ICourt.bond, (terms, message, pay(from, terms.disputes, amount, time(), signed)));
    }

    function challenging(Terms memory terms, address challenger) internal view returns (bytes memory) {
        Challenge memory message = Challenge({challenger: challenger, grounds: GROUNDS, expiry: time()});
        bytes32 kind = keccak256("Challenge(bytes32 jobId,address challenger,bytes32 grounds,uint64 expiry)");
        bytes memory signed = abi.encode(kind, idOf(terms), message);
        bytes memory payment = pay(challenger, terms.disputes, bondFor(terms), time(), signed);
        return abi.encodeCall(ICourt.challenge, (terms, message, payment));
    }

    function holding(Terms memory terms, address worker, uint32 round) internal view returns (bytes memory) {
        Hold memory message = Hold({round: round, submission: keccak256("patch"), expiry: time()});
        bytes32 kind = keccak256("Hold(bytes32 jobId,uint32 round,bytes32 submission,uint64 expiry)");
        bytes memory signed = abi.encode(kind, idOf(terms), message);
        bytes memory payment = pay(worker, terms.disputes, bondFor(terms), time(), signed);
        return abi.encodeCall(ICourt.hold, (terms, message, payment));
    }

    /// Signed by just enough members, the first of their panel.
    function ruling(Terms memory terms, bool pays, Party fault) internal view returns (bytes memory) {
        Panel memory panel = arbiters.panel(terms.arbiter);
        bytes[] memory signatures = new bytes[](panel.members.length);
        for (uint256 i = 0; i < panel.threshold; i++) {
            signatures[i] = signRuling(panel.members[i], terms, decision(pays, fault), "");
        }
        return abi.encodeCall(ICourt.rule, (terms, decision(pays, fault), "", signatures));
    }

    function decision(bool pays, Party fault) internal pure returns (Ruling memory) {
        return Ruling({pays: pays, fault: fault, findings: keccak256("findings")});
    }

    function signRuling(address member, Terms memory terms, Ruling memory message, bytes memory wrappedKey)
        internal
        view
        returns (bytes memory)
    {
        bytes32 kind =
            keccak256("Ruling(bytes32 jobId,bool pays,uint8 fault,bytes32 findings,bytes wrappedKey)");
        return agree(member, abi.encode(kind, idOf(terms), message, keccak256(wrappedKey)));
    }

    function bondFor(Terms memory terms) internal pure returns (uint256) {
        return terms.price / 10 > BOND_MIN ? terms.price / 10 : BOND_MIN;
    }

    function nextNonce(address owner) internal view returns (uint64) {
        return vault.lastNonce(owner) + 1;
    }

    function agree(address signer, bytes memory message) private view returns (bytes memory) {
        return sign(signer, digest(escrowDomain, message));
    }

    function pay(address from, address to, uint256 amount, uint256 expiry, bytes memory message)
        private
        view
        returns (bytes memory)
    {
        return signPayment("Receive", from, to, amount, expiry + 1, digest(escrowDomain, message));
    }
}

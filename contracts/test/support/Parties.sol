// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Acceptance, IEscrow, Terms, Transfer, Verdict} from "../../src/interfaces/IEscrow.sol";
import {TestToken} from "../../src/testing/TestToken.sol";
import {VM} from "./Vm.sol";

/// A deployed escrow, and parties who sign for it. The hashes are written out here rather than taken from the
/// escrow's library, so that the tests check that library.
abstract contract Parties {
    uint128 internal constant FUNDS = 1e24;
    uint128 internal constant PRICE = 2_000_000;
    uint128 internal constant EARNED = 1_940_000;
    uint128 internal constant FEE = 10_000;

    address internal buyer;
    address internal provider;
    address internal rival;
    address internal verifier;
    address internal constant ADMIN = address(0xAD);
    address internal constant PAYEE = address(0xBEEF);
    address internal constant TREASURY = address(0x7EA5);
    address internal constant JUDGES = address(0x1D6E);
    address internal constant RESERVE = address(0x2E5E);

    TestToken internal token;
    IEscrow internal escrow;
    mapping(address account => uint256) internal keys;
    bytes32 internal escrowDomain;
    bytes32 private tokenDomain;

    function deploy() internal {
        VM.warp(1_800_000_000);
        (buyer, provider, rival, verifier) = (party(1), party(2), party(3), party(4));
        token = TestToken(shipped("TestToken", ""));
        token.mint(buyer, FUNDS);
        tokenDomain = token.DOMAIN_SEPARATOR();
        useNewEscrow();
    }

    /// Deploys the bytecode that the default profile built.
    function shipped(string memory name, bytes memory arguments) internal returns (address) {
        return VM.deployCode(string.concat("out/", name, ".sol/", name, ".json"), arguments);
    }

    function useNewEscrow() internal {
        useNewEscrow(RESERVE);
    }

    function useNewEscrow(address reserve) internal {
        bytes memory addresses = abi.encode(token, TREASURY, JUDGES, reserve);
        escrow = IEscrow(shipped("Escrow", bytes.concat(addresses, abi.encode(ADMIN))));
        bytes32 kind = keccak256(
            "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract,bytes32 salt)"
        );
        escrowDomain = keccak256(
            abi.encode(
                kind, keccak256("Holdback"), keccak256("1"), block.chainid, escrow, keccak256(addresses)
            )
        );
    }

    function party(uint256 key) internal returns (address account) {
        account = VM.addr(key);
        keys[account] = key;
    }

    function time() internal view returns (uint64) {
        return uint64(VM.getBlockTimestamp());
    }

    /// For the named provider, with one attempt and no window.
    function namedTerms() internal view returns (Terms memory terms) {
        terms.work = keccak256("work");
        (terms.buyer, terms.provider, terms.verifier) = (buyer, provider, verifier);
        (terms.price, terms.verifierFee, terms.attempts) = (PRICE, FEE, 1);
        (terms.deadline, terms.gradingTime) = (time() + 1 days, 1 hours);
    }

    function depositOf(Terms memory terms) internal pure returns (uint256) {
        return terms.price + terms.verifierFee * terms.attempts;
    }

    function idOf(Terms memory terms) internal view returns (bytes32) {
        bytes32 kind = keccak256(
            "Terms(bytes32 work,bytes32 salt,address buyer,address provider,address payee,address verifier,"
            "uint128 price,uint128 verifierFee,uint8 attempts,uint64 deadline,uint32 workTime,"
            "uint32 gradingTime,uint32 window,address arbiter,address disputes,uint128 stake)"
        );
        return digest(escrowDomain, abi.encode(kind, terms));
    }

    function authorization(Terms memory terms) internal view returns (bytes memory) {
        return
            signPayment(
                "Receive", terms.buyer, address(escrow), depositOf(terms), terms.deadline, idOf(terms)
            );
    }

    /// What a stock x402 client signs.
    function transferOf(address from, Terms memory terms, uint256 value)
        internal
        view
        returns (Transfer memory payment)
    {
        (payment.from, payment.value, payment.validBefore) = (from, value, time() + 60);
        payment.nonce = keccak256(abi.encode(terms, value));
        address to = escrow.depositAddress(idOf(terms));
        payment.signature = signPayment("Transfer", from, to, value, payment.validBefore, payment.nonce);
    }

    function submitToToken(Terms memory terms, Transfer memory payment) internal {
        address to = escrow.depositAddress(idOf(terms));
        token.transferWithAuthorization(
            payment.from, to, payment.value, 0, payment.validBefore, payment.nonce, payment.signature
        );
    }

    function signPayment(
        string memory form,
        address from,
        address to,
        uint256 value,
        uint256 end,
        bytes32 nonce
    ) internal view returns (bytes memory) {
        bytes32 kind = keccak256(
            abi.encodePacked(
                form,
                "WithAuthorization(address from,address to,uint256 value,uint256 validAfter,"
                "uint256 validBefore,bytes32 nonce)"
            )
        );
        return signForToken(from, abi.encode(kind, from, to, value, 0, end, nonce));
    }

    function signForToken(address signer, bytes memory message) internal view returns (bytes memory) {
        return sign(signer, digest(tokenDomain, message));
    }

    function signAcceptance(address signer, Terms memory terms, Acceptance memory acceptance)
        internal
        view
        returns (bytes memory)
    {
        bytes32 kind = keccak256(
            "Acceptance(bytes32 jobId,address provider,address payee,uint32 round,uint64 expiry)"
        );
        return sign(signer, digest(escrowDomain, abi.encode(kind, idOf(terms), acceptance)));
    }

    function signVerdict(Terms memory terms, address worker, Verdict memory verdict, bytes memory wrappedKey)
        internal
        view
        returns (bytes memory)
    {
        bytes32 kind = keccak256(
            "Verdict(bytes32 jobId,address provider,uint32 round,uint8 attempt,bool passed,bytes32 submission,"
            "uint64 submittedAt,bytes32 evidence,bytes wrappedKey)"
        );
        bytes memory message = abi.encode(kind, idOf(terms), worker, verdict, keccak256(wrappedKey));
        return sign(terms.verifier, digest(escrowDomain, message));
    }

    function signCancellation(address signer, Terms memory terms, uint32 round)
        internal
        view
        returns (bytes memory)
    {
        bytes32 kind = keccak256("Cancellation(bytes32 jobId,uint32 round)");
        return sign(signer, digest(escrowDomain, abi.encode(kind, idOf(terms), round)));
    }

    function signAbandonment(address signer, Terms memory terms, uint32 round)
        internal
        view
        returns (bytes memory)
    {
        bytes32 kind = keccak256("Abandonment(bytes32 jobId,uint32 round)");
        return sign(signer, digest(escrowDomain, abi.encode(kind, idOf(terms), round)));
    }

    function signApproval(address signer, Terms memory terms, address worker, uint32 round)
        internal
        view
        returns (bytes memory)
    {
        bytes32 kind = keccak256("Approval(bytes32 jobId,address provider,uint32 round)");
        return sign(signer, digest(escrowDomain, abi.encode(kind, idOf(terms), worker, round)));
    }

    function signCommitment(address signer, Terms memory terms, uint32 round, uint8 attempt, bytes32 lot)
        internal
        view
        returns (bytes memory)
    {
        bytes32 kind = keccak256("Commitment(bytes32 jobId,uint32 round,uint8 attempt,bytes32 lot)");
        return sign(signer, digest(escrowDomain, abi.encode(kind, idOf(terms), round, attempt, lot)));
    }

    function acceptanceBy(address worker, uint32 round) internal pure returns (Acceptance memory) {
        return Acceptance({provider: worker, payee: worker, round: round, expiry: type(uint64).max});
    }

    /// On work that is submitted now.
    function verdictOn(uint8 attempt, bool passed) internal view returns (Verdict memory verdict) {
        (verdict.attempt, verdict.passed, verdict.submittedAt) = (attempt, passed, time());
        (verdict.submission, verdict.evidence) = (keccak256("patch"), keccak256("evidence"));
    }

    function digest(bytes32 domain, bytes memory message) internal pure returns (bytes32) {
        return keccak256(abi.encodePacked("\x19\x01", domain, keccak256(message)));
    }

    function sign(address signer, bytes32 hash) internal view returns (bytes memory) {
        (uint8 v, bytes32 r, bytes32 s) = VM.sign(keys[signer], hash);
        return abi.encodePacked(r, s, v);
    }
}

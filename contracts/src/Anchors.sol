// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// Dates the checkpoints of receipt logs. Each sender has one log, whose size only grows. Whether a root extends
/// the one before is for readers to check, with a consistency proof.
contract Anchors {
    struct Checkpoint {
        bytes32 root;
        uint64 size;
        /// Where its event is. Each event names the block of the one before, so none needs a search.
        uint64 blockNumber;
    }

    mapping(address verifier => Checkpoint) public latest;

    event Anchored(address indexed verifier, uint64 indexed size, bytes32 root, uint64 previousBlock);

    error LogMustGrow(uint64 size);

    /// `root` is the RFC 6962 hash of the log's first `size` entries.
    function anchor(uint64 size, bytes32 root) external {
        Checkpoint storage last = latest[msg.sender];
        require(size > last.size, LogMustGrow(last.size));
        emit Anchored(msg.sender, size, root, last.blockNumber);
        // forge-lint: disable-next-line(unsafe-typecast)
        latest[msg.sender] = Checkpoint({root: root, size: size, blockNumber: uint64(block.number)});
    }
}

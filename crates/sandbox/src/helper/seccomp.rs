//! System calls that no test needs and that would widen its reach.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use crate::{During, Result};

type Built<T> = std::result::Result<T, seccompiler::BackendError>;

const REFUSED: &[&[libc::c_long]] = &[
    // Changing the view of files or namespaces.
    &[
        libc::SYS_mount,
        libc::SYS_umount2,
        libc::SYS_pivot_root,
        libc::SYS_chroot,
        libc::SYS_unshare,
        libc::SYS_setns,
    ],
    &[libc::SYS_open_tree, libc::SYS_move_mount, libc::SYS_fsopen, libc::SYS_fsmount, libc::SYS_fspick],
    &[libc::SYS_fsconfig, libc::SYS_mount_setattr, libc::SYS_open_by_handle_at],
    // Reaching into another process, such as the test runner.
    &[libc::SYS_ptrace, libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd],
    // State that no namespace divides.
    &[libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_syslog, libc::SYS_quotactl],
    // Large parts of the kernel with a record of escapes.
    &[libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_fanotify_init],
    &[libc::SYS_init_module, libc::SYS_finit_module, libc::SYS_delete_module, libc::SYS_kexec_load],
];

/// Reported as missing, so that libraries fall back. A filter cannot see the arguments of either.
const ABSENT: [libc::c_long; 2] = [libc::SYS_clone3, libc::SYS_io_uring_setup];

/// Others include `AF_VSOCK`, which reaches the hypervisor from any network namespace.
const SOCKET_FAMILIES: [libc::c_int; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

pub(super) const MAKING_SYMLINKS: &[libc::c_long] = &[
    libc::SYS_symlinkat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
];

/// Binds this process and all that it starts.
pub(super) fn apply(also_refused: &[libc::c_long]) -> Result<()> {
    install(programs(&[&REFUSED.concat(), also_refused].concat()))
}

/// [`apply`], but for `ptrace`. What this process starts must call [`apply_to_traced`].
pub(super) fn apply_to_tracer() -> Result<()> {
    let mut refused = REFUSED.concat();
    refused.retain(|call| *call != libc::SYS_ptrace);
    install(programs(&refused))
}

/// Refuses `ptrace`, and the one flag that would start a process out of the tracer's sight.
pub(super) fn apply_to_traced() -> Result<()> {
    let rules =
        with_flag(libc::CLONE_UNTRACED).map(|rule| [(libc::SYS_ptrace, Vec::new()), (libc::SYS_clone, rule)]);
    install(rules.and_then(|rules| compile(rules.into(), libc::EPERM)).map(|program| [program]))
}

fn install<const N: usize>(programs: Built<[BpfProgram; N]>) -> Result<()> {
    for program in programs.during("compile the system call filter")? {
        seccompiler::apply_filter(&program).during("apply the system call filter")?;
    }
    Ok(())
}

fn first_argument(test: SeccompCmpOp, value: libc::c_int) -> Built<SeccompCondition> {
    SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value as u64)
}

fn only_when(conditions: Vec<SeccompCondition>) -> Built<Vec<SeccompRule>> {
    SeccompRule::new(conditions).map(|rule| vec![rule])
}

fn with_flag(flag: libc::c_int) -> Built<Vec<SeccompRule>> {
    only_when(vec![first_argument(SeccompCmpOp::MaskedEq(flag as u64), flag)?])
}

fn compile(rules: BTreeMap<libc::c_long, Vec<SeccompRule>>, errno: libc::c_int) -> Built<BpfProgram> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), architecture)?
        .try_into()
}

fn programs(refused: &[libc::c_long]) -> Built<[BpfProgram; 2]> {
    let mut refused: BTreeMap<_, _> = refused.iter().map(|call| (*call, Vec::new())).collect();
    refused.insert(libc::SYS_clone, with_flag(libc::CLONE_NEWUSER)?);
    // A CPU limit on the cell's first process would end the run as if from outside.
    refused.insert(libc::SYS_prlimit64, only_when(vec![first_argument(SeccompCmpOp::Eq, 1)?])?);
    let other_family = SOCKET_FAMILIES.iter().map(|family| first_argument(SeccompCmpOp::Ne, *family));
    let other_family = only_when(other_family.collect::<Built<_>>()?)?;
    refused.extend([libc::SYS_socket, libc::SYS_socketpair].map(|call| (call, other_family.clone())));
    let absent = compile(ABSENT.map(|call| (call, Vec::new())).into(), libc::ENOSYS)?;
    Ok([compile(refused, libc::EPERM)?, [no_x32_calls(), absent].concat()])
}

/// x32 calls carry x86-64's architecture mark but other numbers, so they would pass every rule above.
fn no_x32_calls() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ]
}

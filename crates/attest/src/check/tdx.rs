//! An Intel TDX quote, under Intel's root.

use dcap_qvl::{QuoteCollateralV3, TcbStatus};

use super::{COLLATERAL_BYTES_MAX, Doubt, Finding, require};
use crate::measurement::{Measurement, Register, Tdx};

pub(super) fn find(quote: &[u8], collateral: &str, now: u64) -> Result<Finding, Doubt> {
    require(collateral.len() <= COLLATERAL_BYTES_MAX, "the collateral is larger than 1 MiB")?;
    let collateral: QuoteCollateralV3 =
        serde_json::from_str(collateral).map_err(|error| format!("the collateral is malformed: {error}"))?;
    // This also refuses a revoked platform, and a domain that can be debugged, profiled or migrated.
    let verified = dcap_qvl::verify::verify(quote, &collateral, now).map_err(|error| format!("{error:#}"))?;
    let report = verified.report.as_td10().ok_or("the quote is of an SGX enclave")?;
    let status: TcbStatus = serde_json::from_value(verified.status.as_str().into())
        .map_err(|_| format!("its TCB status `{}` is unknown", verified.status))?;
    let measurement = Tdx {
        mrtd: Register(report.mr_td),
        rtmr0: Register(report.rt_mr0),
        rtmr1: Register(report.rt_mr1),
        rtmr2: Register(report.rt_mr2),
        rtmr3: Register(report.rt_mr3),
        tcb_status: if status == TcbStatus::UpToDate { Vec::new() } else { vec![status] },
    };
    Ok(Finding { carried: report.report_data.to_vec(), measurement: Measurement::Tdx(measurement) })
}

//! Puts an error into words for the log.

/// An error with all its sources. Endpoints' URLs often hold a key, so URLs are cut to their host.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    let discreet = |word: &str| match word.split_once("://") {
        Some((scheme, rest)) => {
            let authority = rest.split(['/', '?']).next().unwrap_or_default();
            format!("{scheme}://{}", authority.rsplit('@').next().unwrap_or_default())
        }
        None => word.to_owned(),
    };
    chain.collect::<Vec<_>>().join(": ").split(' ').map(discreet).collect::<Vec<_>>().join(" ")
}

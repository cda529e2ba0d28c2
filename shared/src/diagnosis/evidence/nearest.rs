//! What a missing name may have become.

/// The most alike of `names`, if any is alike enough to be a rename.
pub fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let wanted = wanted.to_uppercase();
    let likeness = |name: &String| {
        let name = name.to_uppercase();
        let shares_a_word = name.split('_').any(|word| word.len() > 2 && wanted.split('_').any(|other| other == word));
        (strsim::jaro_winkler(&wanted, &name) + strsim::normalized_damerau_levenshtein(&wanted, &name)) / 2.0
            + if name.contains(&wanted) || wanted.contains(&name) && shares_a_word {
                0.5
            } else if shares_a_word {
                0.2
            } else {
                0.0
            }
    };
    names
        .map(|name| (likeness(name), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

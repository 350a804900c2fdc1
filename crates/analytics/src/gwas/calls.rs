//! What the distinct values of a column say, if they are genotypes.

/// What genotyping programs write for no call, beyond what the table reader knows.
const NO_CALL: [&str; 11] =
    ["nc", "nocall", "no call", "undetermined", "none", "missing", ".", "-", "–", "—", "-9"];
const SEPARATORS: [char; 6] = ['/', '|', ':', '_', ',', ';'];
/// Bases, Illumina's A and B, and insertion and deletion.
const LETTERS: &str = "ACGTBID";

/// A column's values as genotypes.
#[derive(Debug, PartialEq)]
pub(super) struct Calls {
    /// Whether they are 0/1/2, which a covariate may be too.
    pub are_numbers: bool,
    pub alleles: Vec<String>,
    /// For each value, its copies of the first allele.
    pub copies: Vec<Option<u8>>,
}

impl Calls {
    /// Fails with the place of a value that is no genotype, in the notation that most of them fit.
    pub fn of(values: &[String]) -> Result<Self, usize> {
        let numbers: Vec<_> = values.iter().map(|value| number(value)).collect();
        // PLINK writes a missing allele as 0, and VCF the reference allele.
        let has_letters = values.iter().any(|v| !is_no_call(v) && v.contains(char::is_alphabetic));
        let has_deletion = (values.iter().filter_map(|value| halves(value)))
            .any(|pair| pair.contains(&"-") && pair.iter().any(|half| is_allele(half, true)));
        let is_among = |wanted: &[&str]| values.iter().any(|value| wanted.contains(&value.as_str()));
        let zero_is_missing = has_letters || is_among(&["0 0"]) && !is_among(&["0 1", "1 0"]);
        let read = |value| pair(value, has_letters, zero_is_missing, has_deletion);
        let pairs: Vec<_> = values.iter().map(String::as_str).map(read).collect();
        let (fit_numbers, fit_pairs) = (numbers.iter().flatten().count(), pairs.iter().flatten().count());
        if fit_numbers == values.len() || fit_numbers > fit_pairs {
            let copies = all(numbers)?;
            return Ok(Self { are_numbers: true, alleles: vec!["counted".into(), "other".into()], copies });
        }
        let pairs = all(pairs)?;
        // In Mendel's AA, Aa and aa, case is all that tells the alleles apart.
        let keeps_case = pairs.iter().flatten().any(|[a, b]| a != b && a.eq_ignore_ascii_case(b));
        let spell = |allele: &str| if keeps_case { allele.to_owned() } else { allele.to_ascii_uppercase() };
        let mut alleles: Vec<_> = pairs.iter().flatten().flatten().map(|allele| spell(allele)).collect();
        alleles.sort();
        alleles.dedup();
        let copies = |pair: [&str; 2]| pair.iter().map(|allele| u8::from(spell(allele) == alleles[0])).sum();
        let copies = pairs.iter().map(|pair| pair.filter(|_| alleles.len() <= 2).map(copies)).collect();
        Ok(Self { are_numbers: false, alleles, copies })
    }
}

fn all<T>(read: Vec<Option<T>>) -> Result<Vec<T>, usize> {
    read.into_iter().enumerate().map(|(at, value)| value.ok_or(at)).collect()
}

fn is_no_call(value: &str) -> bool {
    NO_CALL.iter().any(|mark| mark.eq_ignore_ascii_case(value))
}

/// `None` if it is no such genotype, and `Some(None)` for a missing call.
fn number(value: &str) -> Option<Option<u8>> {
    match value {
        "0" | "1" | "2" => Some(value.parse().ok()),
        _ => (value == "-1" || value == "--" || is_no_call(value)).then_some(None),
    }
}

/// As [`number`]. Half a call is a missing one.
fn pair(
    value: &str,
    has_letters: bool,
    zero_is_missing: bool,
    has_deletion: bool,
) -> Option<Option<[&str; 2]>> {
    // The table reader takes PLINK's 00 for the number 0.
    if is_no_call(value) || has_letters && value == "0" {
        return Some(None);
    }
    let is_missing = |half: &&str| match *half {
        "-" => !has_deletion,
        "0" => zero_is_missing,
        half => matches!(half, "." | "?" | "N" | "n"),
    };
    // Digits need a mark between them: 12 is more often a number.
    let pair = halves(value).filter(|_| value.parse::<f64>().is_err())?;
    let is_known = |half: &&str| is_missing(half) || *half == "-" || is_allele(half, has_letters);
    pair.iter().all(is_known).then(|| Some(pair).filter(|pair| !pair.iter().any(is_missing)))
}

fn halves(value: &str) -> Option<[&str; 2]> {
    let adjacent = || value.split_at_checked(1).filter(|_| value.len() == 2);
    value
        .split_once(SEPARATORS)
        .or(value.split_once(' '))
        .or_else(adjacent)
        .map(|(a, b)| [a.trim(), b.trim()])
}

fn is_allele(half: &str, has_letters: bool) -> bool {
    let is_of = |set: &str| half.chars().all(|c| set.contains(c.to_ascii_uppercase()));
    match half.len() {
        0 => false,
        1 => is_of(if has_letters { LETTERS } else { "01234" }),
        _ => is_of("ACGT"),
    }
}

#[cfg(test)]
mod tests {
    use super::Calls;

    fn read(values: &str) -> Result<(String, String), usize> {
        let calls = Calls::of(&values.split('+').map(String::from).collect::<Vec<_>>())?;
        let copies = calls.copies.iter().map(|copies| copies.map_or('.', |count| (b'0' + count) as char));
        Ok((calls.alleles.join(" "), copies.collect()))
    }

    #[test]
    fn genotypes_are_read_as_people_write_them() {
        for (values, alleles, copies) in [
            ("AA+AG+GA+GG", "A G", "2110"),
            ("c/c+C|T+T T+C:T+C_C+C / T", "C T", "210121"),
            ("AA+AG+NN+--+0+0 0+./.+NoCall+A0+N/G+??", "A G", "21........."),
            ("AA+Aa+aa", "A a", "210"),
            ("AA+AB+BB+NC", "A B", "210."),
            ("-/-+A/-+A/A", "- A", "210"),
            ("AT/A+A/A", "A AT", "12"),
            ("0/0+0|1+1/1+./.", "0 1", "210."),
            ("1 1+1 2+2 2+0 0", "1 2", "210."),
            ("1 1+0 0", "1", "2."),
            ("0 0+0 1+1 1", "0 1", "210"),
            ("-9+-1+0+1+2", "counted other", "..012"),
            ("TT", "T", "2"),
            ("AA+AC+AG", "A C G", "..."),
        ] {
            assert_eq!(read(values), Ok((alleles.into(), copies.into())), "{values}");
        }
    }

    #[test]
    fn the_value_that_is_no_genotype_is_found() {
        for (values, at) in [
            ("AA+AX+GG", 1),
            ("0+1+2+3", 3),
            ("0+0.5+1", 1),
            ("A+AB+B+O", 0),
            ("11+12", 0),
            ("é", 0),
            ("1+AA+AG", 0),
        ] {
            assert_eq!(read(values), Err(at), "{values}");
        }
    }
}

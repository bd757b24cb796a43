struct Table(Vec<u8>);

impl Table {
    fn pick<T: Into<usize>>(&self, at: T) -> u8 {
        self.0[at.into()]
    }
}

fn first(values: &[u8]) -> u8 {
    *values.first().unwrap()
}

fn last(values: &[u8]) -> u8 {
    *values.last().unwrap()
}

fn main() {
    let table = Table(vec![]);
    let picked: u8 = match std::env::args().nth(1).unwrap_or_default().as_str() {
        "small" => table.pick(1u8),
        "large" => table.pick(300u16),
        "first" => first(&table.0),
        _ => last(&table.0),
    };
    println!("{picked}");
}

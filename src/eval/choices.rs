//! The ways of breaking ties. A run makes one choice at each tie, and the next run changes the last choice
//! that has another option, until every combination has been made.

#[derive(Default)]
pub(super) struct Choices {
    /// Each choice, and how many options it had.
    made: Vec<(usize, usize)>,
    /// How many of them the current run has come to.
    reached: usize,
}

impl Choices {
    pub fn reached(&self) -> usize {
        self.reached
    }

    /// One of so many options.
    pub fn pick(&mut self, options: usize) -> usize {
        if options < 2 {
            return 0;
        }
        if self.reached == self.made.len() {
            self.made.push((0, options));
        }
        self.reached += 1;
        self.made[self.reached - 1].0.min(options - 1)
    }

    /// Prepares the next run. False if there is none.
    pub fn advance(&mut self) -> bool {
        self.reached = 0;
        while self.made.pop_if(|(chosen, options)| *chosen + 1 == *options).is_some() {}
        self.made.last_mut().map(|(chosen, _)| *chosen += 1).is_some()
    }

    /// So many of the items, of which those that are `alike` make no difference.
    pub fn subset(
        &mut self,
        mut items: Vec<usize>,
        count: usize,
        alike: impl Fn(usize, usize) -> bool,
    ) -> Vec<usize> {
        let mut chosen = Vec::with_capacity(count);
        while let Some(&first) = items.first() {
            let mut class = vec![items.remove(0)];
            class.extend(items.extract_if(.., |other| alike(first, *other)));
            let wanted = count - chosen.len();
            let (least, most) = (wanted.saturating_sub(items.len()), wanted.min(class.len()));
            chosen.extend(&class[..most - self.pick(most + 1 - least)]);
        }
        chosen
    }

    /// Puts the items in some order.
    pub fn arrange(&mut self, items: &mut [usize], alike: impl Fn(usize, usize) -> bool) {
        for at in 0..items.len() {
            let next = self.subset(items[at..].to_vec(), 1, &alike)[0];
            let from = items.iter().position(|item| *item == next).unwrap_or(at);
            items.swap(at, from);
        }
    }
}

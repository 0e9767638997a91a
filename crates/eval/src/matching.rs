//! A largest one-to-one matching of references and detections, kept as detections come and go.

/// References and detections are the vertices of one graph, the references first, so that one
/// search serves from either side.
pub(crate) struct Matching {
    references: usize,
    neighbours: Vec<Vec<u32>>,
    is_present: Vec<bool>,
    partner: Vec<Option<u32>>,
    size: usize,
    /// The search that last reached a vertex, and from where. What a failed search reached leads
    /// nowhere until the graph changes, so the next one shares its number.
    reached: Vec<(u64, u32)>,
    search: u64,
}

impl Matching {
    /// `candidates` lists each reference's detections, none of which is present yet.
    pub fn new(candidates: Vec<Vec<u32>>, detections: usize) -> Self {
        let references = candidates.len();
        let vertices = references + detections;
        let mut neighbours = candidates;
        neighbours.resize(vertices, Vec::new());
        let (of_references, of_detections) = neighbours.split_at_mut(references);
        for (candidates, reference) in of_references.iter_mut().zip(0..) {
            for detection in candidates {
                of_detections[*detection as usize].push(reference);
                *detection += references as u32;
            }
        }
        Self {
            references,
            neighbours,
            is_present: (0..vertices).map(|vertex| vertex < references).collect(),
            partner: vec![None; vertices],
            size: 0,
            reached: vec![(0, 0); vertices],
            search: 1,
        }
    }

    /// Matches all the detections: first come, first served, and then as many more as can be.
    pub fn of_all(candidates: Vec<Vec<u32>>, detections: usize) -> Self {
        let mut matching = Self::new(candidates, detections);
        matching.is_present.fill(true);
        for reference in 0..matching.references {
            let mut free = matching.neighbours[reference]
                .iter()
                .filter(|&&it| matching.partner[it as usize].is_none());
            if let Some(&detection) = free.next() {
                matching.join(reference as u32, detection);
                matching.size += 1;
            }
        }
        for reference in 0..matching.references {
            if matching.partner[reference].is_none() {
                matching.augment(reference as u32);
            }
        }
        matching
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn has_reference(&self, reference: usize) -> bool {
        self.partner[reference].is_some()
    }

    pub fn has_detection(&self, detection: usize) -> bool {
        self.partner[self.references + detection].is_some()
    }

    pub fn add(&mut self, detection: usize) {
        let vertex = self.references + detection;
        self.is_present[vertex] = true;
        self.search += 1;
        self.augment(vertex as u32);
    }

    pub fn remove(&mut self, detection: usize) {
        let vertex = self.references + detection;
        self.is_present[vertex] = false;
        if let Some(reference) = self.partner[vertex].take() {
            self.partner[reference as usize] = None;
            self.size -= 1;
            self.search += 1;
            self.augment(reference);
        }
    }

    fn join(&mut self, a: u32, b: u32) {
        self.partner[a as usize] = Some(b);
        self.partner[b as usize] = Some(a);
    }

    /// Matches a free vertex if an alternating path leads from it to another.
    fn augment(&mut self, start: u32) {
        let Some(end) = self.nearest_free(start) else {
            return;
        };
        let mut next = Some(end);
        while let Some(vertex) = next {
            let (_, from) = self.reached[vertex as usize];
            next = self.partner[from as usize];
            self.join(from, vertex);
        }
        self.size += 1;
        self.search += 1;
    }

    fn nearest_free(&mut self, start: u32) -> Option<u32> {
        let mut queue = std::collections::VecDeque::new();
        let mut from = start;
        loop {
            for &vertex in &self.neighbours[from as usize] {
                let index = vertex as usize;
                if self.is_present[index] && self.reached[index].0 != self.search {
                    self.reached[index] = (self.search, from);
                    match self.partner[index] {
                        Some(partner) => queue.push_back(partner),
                        None => return Some(vertex),
                    }
                }
            }
            from = queue.pop_front()?;
        }
    }
}

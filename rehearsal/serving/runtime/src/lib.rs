#[pyo3::pymodule]
mod greeter_runtime {
    #[pyo3::pyfunction]
    fn count_words(text: &str) -> usize {
        text.split_whitespace().count()
    }
}

//! An offline page on which to hear, accept and reject detections.

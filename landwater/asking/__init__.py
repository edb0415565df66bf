"""From a question and its points to requests for a back end, and from the replies to rows."""

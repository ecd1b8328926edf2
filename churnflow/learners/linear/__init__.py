"""What the logits and naive Bayes share: a class's score is a sum over features, then a softmax."""

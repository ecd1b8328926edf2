# Prinzie and Van den Poel (2007), tables 1 to 5, by the paper's protocol:
#   churnflow multiclass DATA --target COLUMN --config experiments/prinzie_multiclass.yaml
# The paper's SVM had all 37,276 rows. Its cost grows with their square, so raise svm_rows with care.
validation: one-shot
grid: full
trees: 500
members: 100
svm_rows: 2000

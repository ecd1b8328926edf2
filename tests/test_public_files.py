"""Each public file runs as it is, given only what its owner would know."""

import pytest

pytestmark = pytest.mark.slow

LEAKS = ",".join(
    "Naive_Bayes_Classifier_Attrition_Flag_Card_Category_Contacts_Count_12_mon_Dependent_count"
    f"_Education_Level_Months_Inactive_12_mon_{number}"
    for number in (1, 2)
)
BANK = "bank_churners.csv.gz --target Attrition_Flag --positive 'Attrited Customer' --id CLIENTNUM"

STUDIES = [
    "learners iranian_churn.csv --target Churn",
    "learners telco_ibm.csv --target Churn --id customerID",
    "learners cell2cell_train.csv.gz --target Churn --id CustomerID",
    "learners kdd09_churn_16vars.csv.gz --target churn",
    "learners kdd09_churn_balanced_230vars.csv.gz --target churn --drop appetency,upselling",
    "learners bank_additional_full.csv.gz --target y --drop duration",
    f"learners {BANK} --drop {LEAKS}",
    "learners ecommerce_churn.xlsx --target Churn --id CustomerID",
    "multiclass ta_feng_next_category.csv.gz --target next_category --id customer",
    "multiclass splice.csv --target Class",
    "multiclass heating.csv --target depvar --id idcase --attributes ic,oc",
    "multiclass yogurt.csv --target choice --group id --drop rownames --attributes price,feat",
]


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.split()[1])
def test_no_candidate_fails(workspace, shared_data, study):
    answer = workspace.json(study.replace(" ", f" {shared_data}/", 1))
    assert answer["failed"] == {}
    assert max(row["auc"] for row in answer["leaderboard"]) > 0.55


def test_the_audit_stops_on_the_banks_own_predictions(workspace, shared_data):
    error = workspace.error(f"learners {shared_data}/{BANK}")
    assert all(leak in error for leak in LEAKS.split(","))

from stream_app.engine.engine import Engine
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.paper import PaperNetwork
from trainer.scoring.evaluation import evaluate
from trainer.training.recipes.paper import ALPHA_CHOICES, K_CHOICES


def test_the_papers_network_has_the_papers_number_of_parameters():
    cells = [Cell(str(building), floor) for building in range(3) for floor in range(5)]
    assert sum(weights.numel() for weights in PaperNetwork(520, cells).parameters()) == 1_279_690


def test_the_paper_recipe_locates_walks_that_it_never_saw(paper_model, walks):
    result = evaluate(Engine(paper_model), walks)
    assert result.mean_error < 3.5
    assert result.cell_accuracy > 0.97
    assert 0.8 < result.radius_coverage < 0.98
    assert result.used_for is None
    assert paper_model.manifest.tuned_on == "held-out scans"
    assert paper_model.manifest.parameters["k"] in K_CHOICES
    assert paper_model.manifest.parameters["alpha"] in ALPHA_CHOICES

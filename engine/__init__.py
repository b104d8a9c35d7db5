"""A team of model-driven roles, usable with no bot and no database."""

from engine.budget import Budget, OverBudget
from engine.environment import Environment
from engine.message import HUMAN, IDEA, Message
from engine.models import Model, ModelError
from engine.role import Action, Output, Role, Turn
from engine.software.project import Project
from engine.software.roles import Architect, Engineer, ProductManager, ProjectManager
from engine.team import Team
from knowledge.errors import CrewroomError

__all__ = [
    "HUMAN",
    "IDEA",
    "Action",
    "Architect",
    "Budget",
    "CrewroomError",
    "Engineer",
    "Environment",
    "Message",
    "Model",
    "ModelError",
    "Output",
    "OverBudget",
    "ProductManager",
    "Project",
    "ProjectManager",
    "Role",
    "Team",
    "Turn",
]

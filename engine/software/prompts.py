"""What each role asks of the model. Each prompt names its fields, since a server may ignore the schema."""

REQUIREMENTS = """Write the requirements for this idea, in the idea's language. Add no feature that it does not ask for.
Reply with one JSON object:
- name: a short name for the project
- summary: one sentence
- requirements: a list of what it must do, most important first
- acceptance_criteria: a list of checks, each an input with its exact result
- assumptions: a list of what you decided where the idea is silent"""

DESIGN = """Design the simplest program that does this. Use Python and its standard library unless the idea needs \
something else. Write descriptions in the idea's language. Leave out tests and documentation.
Reply with one JSON object:
- approach: one or two sentences
- files: a list of the fewest files that will do, each an object with path (relative to the project's folder), \
purpose, and interface (a list of the functions and classes that it defines, each as a whole signature with \
its name and typed arguments)
- dependencies: a list of the third-party packages to install, empty if none
- run_command: the shell command that runs it from the project's folder"""

TASKS = """Plan the work as one task for each file, with the files that others use first. Write in the idea's language.
Reply with one JSON object:
- tasks: a list of objects, each with path (the file), description (what to write in it, briefly) and depends_on \
(a list of the project's files that it uses)"""

CODE = """Write the file {path}: {description}
Keep exactly to the design's names and signatures, since other files rely on them. Leave nothing to be done later.
Reply with the complete content of {path} in one fenced code block, and nothing else."""

SHORTER = "Your last reply held no code or ran past the length limit. Write the file again, as compactly as you can."

FOR_SMALL_MODELS = {
    REQUIREMENTS: "Be brief: at most three short items in each list.",
    DESIGN: "Be brief. One file is enough for a small idea.",
}

"""The library's messages name commands and options. In the page they name its steps and buttons."""

import re

_CHECK, _REPLACE = "the check on the Rig step", "choose “Replace its views”"
_IN_THE_PAGE = {
    r"(No answer from a|The) rig at inproc://.*": "The rig does not answer. Connect it again on the Rig step.",
    r"inproc://[\w-]+": "the rig",
    r"Check (it|the table) with `viewsphere rig check`": f"Run {_CHECK}",
    r"`viewsphere rig check`(?! there)": _CHECK,
    r"`viewsphere rig calibrate`(?! there)": "the calibration on the Rig step",
    r"(begin again with|add) --restart": _REPLACE,
    r"(add|run the command again with) --symmetry round": "declare it round",
    r" without --another-side": "",
    r"Add to them with --another-side, or replace them with --restart": "Add it lying another way, or replace them",
    r"give --symmetry": "declare its symmetry",
    r"(,|;) or (give --no-backdrop|choose the others with --lamp)": "",
    r"Name elevations with --elevation": "Mend its limits in the rig file",
    r"Run `acquire` again": "Take the rest on the Capture step",
    r"(Run|Give) (the command|it) again": "Start again",
    r"run the command again": "start again",
    r"Add some with `acquire` or `import`": "Capture or import an object",
    r"`viewsphere dataset (info|views)` lists .*": "It may have been removed.",
    r"`viewsphere dataset undo [^`]*`": "“Undo” on the Dataset step",
    r"`viewsphere dataset remove` takes views out": "Views are removed on the Dataset step",
    r"`viewsphere dataset review`": "the Dataset step",
    r"Run `viewsphere dataset set-aside [^`]*`": "Remove it on the Dataset step",
    r"with `viewsphere dataset (rename|remove|symmetry)[^`]*`( or `viewsphere dataset remove`)?": "on the Dataset step",
    r"`viewsphere dataset join` tries again": "remove those on the Dataset step, and lay it another way",
    r" (If it was turned, )?`viewsphere dataset join` then makes the two one\.": "",
    r"Run `viewsphere train` again": "Train again",
    r"Train into another folder, .*": "Start the page with the dataset of that model, or with another model's folder.",
    r"Look with `viewsphere outline [^`]*`": "Look at its outlines on the Dataset step",
    r"with `viewsphere outline [^`]*`; `--draw FOLDER` writes the pictures": "with “Mend” on the Dataset step",
    r"mark it with --point or --box": "mark it in the first picture",
    r" If a motor turned it steadily, give the time of a turn .*": "",
    r"; --elevation gives the true one|, so --elevation was not used": "",
    r" with --object\. A further video .*": ".",
    r"give their folder and the name with --object": "drop them in, and give a name",
    r"(its )?--(length|unit)": r"its \2",
    r"Run `viewsphere dataset calibrate` first, .*": "Import it with its length, or capture it on a calibrated rig.",
    r"Add it with `viewsphere dataset calibrate` .*": "Import an object with its length, or set the lens to Unknown.",
    r"or intrinsics for this size": "or choose another lens",
    r"Give the robot's pose for this picture: --robot-pose": "Its table is measured by command, with the robot's pose",
    r"Print the one from `viewsphere calibrate board`": "Print the page's board",
}


def reworded(message: str) -> str:
    for command_line, page in _IN_THE_PAGE.items():
        message = re.sub(command_line, page, message)
    return re.sub(r"(^|\. )the(?= \w+ (on the \w+ )?step)", r"\1The", message)

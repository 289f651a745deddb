"""The first stage: many rough poses, from templates and from keypoints."""

"""Recognise samples again after the source's files have been renamed, added, deleted or changed."""

"""Many proposals in one pull request.

A *sheet* is a Markdown list of what is approved for one project, one line a record. A *batch* is
the proposals that one pull request writes on a sheet. The reviewer edits lines, and merges.
"""

"""`acjax view`: a local web application over the code of `locate` and the views of the report."""

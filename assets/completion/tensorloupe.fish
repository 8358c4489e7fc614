function __tensorloupe_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l lines ($words[1] complete $words[2..] "$typed" 2>/dev/null)
    string join \n -- $lines[2..]
    test "$lines[1]" = files; and __fish_complete_path "$typed"
end
complete --command tensorloupe --no-files --arguments '(__tensorloupe_complete)'
